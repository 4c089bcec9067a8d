import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseArguments } from "../../src/frontends/psql/arguments.ts";
import { Failure } from "../../src/protocol/errors.ts";
import { home } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { realPsql } from "./oracle.ts";

const db = useDatabase();

/** Every way of writing an option, and starts of its name that may be ambiguous. */
function spellings(short, long, value = undefined) {
  const names = [long, long.slice(0, -1), long.slice(0, 5), long.slice(0, 2)].map((name) => `--${name}`);
  if (value === undefined) return [[`-${short}`], [`-${short}q`], [`-q${short}`], ...names.map((name) => [name])];
  const joined = names.flatMap((name) => [[name, value], [`${name}=${value}`]]);
  return [[`-${short}`, value], [`-${short}${value}`], [`-q${short}`, value], [`-q${short}${value}`], ...joined];
}

const oneOf = (choices) => fc.constantFrom(...choices);

test("a command line means what it means to psql", () => {
  const cwd = mkdtempSync(join(home, "psql-"));
  writeFileSync(join(cwd, "-f.sql"), "select 'ran:file'");
  const url = new URL(db.dsn);
  const env = {
    PGHOST: url.hostname,
    PGPORT: url.port,
    PGUSER: url.username,
    PGPASSWORD: url.password,
    PGDATABASE: "template1",
  };
  const parts = fc.oneof(
    oneOf(["a", "b"].flatMap((name) => spellings("c", "command", `select 'ran:${name}'`))),
    oneOf(spellings("f", "file", "-f.sql")),
    oneOf([db.name, "postgres"].flatMap((name) => [[name], [name], ...spellings("d", "dbname", name)])),
    oneOf([
      ...spellings("U", "username", url.username),
      ...spellings("h", "host", url.hostname),
      ...spellings("p", "port", url.port),
    ]),
    oneOf(
      ["=1", "=0", "=of", "=o", "=T", "=nO", "=", "", "=2"].flatMap((end) =>
        spellings("v", "variable", `ON_ERROR_STOP${end}`),
      ),
    ),
    oneOf([
      ...spellings("1", "single-transaction"),
      ...spellings("w", "no-password"),
      ...spellings("F", "field-separator", "-c"),
    ]),
    oneOf([
      ["-Atx"],
      ["--csv", "-A"],
      ["-P", "null=-"],
      ["-R-1"],
      ["-nbEz0"],
      ["-T", "--"],
      ["--quiet=1"],
      ["-y"],
      ["--set", "ON_ERROR_STOP=yes"],
    ]),
  );
  // The second shows -1 by running at the same `now()` as the first, and the last runs only without ON_ERROR_STOP.
  const probes = [
    "select set_config('probe.began', now()::text, false), 'db:' || current_database()",
    "select 'single:' || (now()::text = current_setting('probe.began'))",
    "rollback",
    "select 1/0",
    "select 'went on'",
  ].flatMap((sql) => ["-c", sql]);

  const agrees = (chosen) => {
    const args = [...chosen.flat(), ...probes];
    const { stdout, stderr } = realPsql(args, { env, cwd });
    let ours;
    try {
      ours = parseArguments(args);
    } catch (error) {
      // psql ignores a third operand, where we refuse it.
      if (!error.message.startsWith("too many")) expect(stderr, error.message).toMatch(/--help|Boolean expected/);
      return;
    }
    const { connection, actions, singleTransaction, stopOnError } = ours;
    if ((connection.user ?? url.username) !== url.username) return stderr.includes(`"${connection.user}"`);
    const marks = actions.slice(0, -5).map(({ command }) => /ran:\w+/.exec(command)?.[0] ?? "ran:file");
    expect(stdout.match(/ran:\w+/g) ?? []).toEqual(marks);
    expect(stdout).toContain(`db:${connection.dbname ?? "template1"}`);
    expect(stdout).toContain(`single:${singleTransaction}`);
    expect(stdout.includes("went on")).toBe(!stopOnError);
  };
  fc.assert(fc.property(fc.array(parts, { maxLength: 6 }), agrees), { seed: 6, numRuns: 150 });
});

test("any arguments give an invocation or a usage error, which never repeats a secret", () => {
  const secret = "postgresql://app:hunter2@db/shop";
  const fragment = fc.oneof(
    oneOf([
      "-",
      "--",
      "=",
      "c",
      "v",
      "d",
      "o",
      "1",
      "?",
      "log",
      "set",
      "output",
      "dsn-secret",
      "ON_ERROR_STOP",
      "__proto__",
      secret,
    ]),
    fc.string({ tx: "binary", maxLength: 2 }),
  );
  const word = fc.array(fragment, { maxLength: 4 }).map((fragments) => fragments.join(""));
  const isHandled = (args) => {
    try {
      return Array.isArray(parseArguments(args).actions);
    } catch (error) {
      return error instanceof Failure && error.code === "invalid_request" && !error.message.includes("hunter2");
    }
  };
  fc.assert(fc.property(fc.array(word, { maxLength: 6 }), isHandled), { seed: 7, numRuns: 5000 });
});

test("after --, everything is an operand", () => {
  expect(parseArguments(["-t", "--", "-c", "--list"])).toMatchObject({
    connection: { dbname: "-c", user: "--list" },
    list: false,
  });
});
