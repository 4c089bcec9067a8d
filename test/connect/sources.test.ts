// Which of the flags, variables and files wins, and that none of their secrets comes out.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, inject, test } from "vitest";
import { resolveDestination } from "../../src/connect/destination.ts";
import { readSecretFile } from "../../src/connect/secret-file.ts";
import { errorFrame } from "../../src/protocol/errors.ts";
import { afpsql, cleanEnv, openPipe, tempFile } from "../support/afpsql.ts";
import { refusal, sessionOf } from "./support/oracle.ts";
import { impostor } from "./support/servers.ts";

const resolved = (flags, env = {}) => resolveDestination(flags, cleanEnv(env)).catch(errorFrame);
const URI = "postgresql://ann:s3cret@one:1/shop";

describe("precedence", () => {
  test.each([
    [
      { host: "flag" },
      { AFPSQL_HOST: "ours", AFPSQL_USER: "ours", PGUSER: "pg", PGPORT: "7" },
      { host: "flag", user: "ours", port: 7 },
    ],
    [{ dsn_secret: URI }, { AFPSQL_HOST: "ours", PGDATABASE: "pg" }, { host: "one", database: "shop" }],
    [{ dsn_secret: URI, port: 2, dbname: "x" }, {}, { host: "one", port: 2, database: "x" }],
    [{ dbname: "x" }, { AFPSQL_DSN_SECRET: URI }, { host: "one", user: "ann", database: "x" }],
    [{ conninfo_secret: "host=two user=bo" }, { AFPSQL_DSN_SECRET: URI }, { host: "two", port: 5432, database: "bo" }],
    [{ dbname: URI }, { AFPSQL_DSN_SECRET_ENV: "UNSET" }, { host: "one", database: "shop" }],
    [{}, { AFPSQL_DSN_SECRET_ENV: "URL", URL: `${URI}\r\n`, AFPSQL_HOST: "" }, { host: "one", database: "shop" }],
    [{}, {}, { host: expect.stringMatching(/^\/(var\/run\/postgresql|tmp)$/), port: 5432 }],
  ])("%j over %j", async (flags, env, endpoint) => {
    expect((await resolved(flags, env)).target.endpoint).toMatchObject(endpoint);
  });

  test.each([
    [{ dsn_secret: "" }, "--dsn-secret is empty"],
    [{ ssh: " " }, "--ssh is empty"],
    [{ dsn_secret_env: "UNSET" }, "UNSET .* is not set"],
    [{ dsn_secret: URI, conninfo_secret: "host=x" }, "together"],
    [{ ssh_options: ["Port=22"] }, "--ssh-option needs --ssh"],
    [{ container_user: "postgres" }, "--container-user needs --container"],
    [{ demo: true, dbname: "shop" }, "--demo can't be combined with --dbname"],
    [{ user: "a\0options" }, "NUL"],
  ])("%j is refused, and falls back on nothing", async (flags, message) => {
    expect(await resolved(flags, { AFPSQL_DSN_SECRET: URI })).toMatchObject(refusal(message));
  });

  test("only the PG* variables that were used are reported", async () => {
    const { target } = await resolved({ host: "flag" }, { PGHOST: "pg", PGPORT: "7", PGPASSWORD: "pw" });
    expect(target.libpqVariables).toEqual(["PGPORT", "PGPASSWORD"]);
  });

  test("a read connection from the environment goes only with the environment's database", async () => {
    const env = { AFPSQL_DSN_SECRET: URI, AFPSQL_READ_DSN_SECRET: "host=replica" };
    expect((await resolved({}, env)).readTarget.endpoint.host).toBe("replica");
    expect((await resolved({ dsn_secret: "host=two" }, env)).readTarget).toBeUndefined();
  });

  test("--host doesn't take the password of AFPSQL_DSN_SECRET to another host", async () => {
    let received = "";
    const port = await impostor((socket) => {
      socket.once("data", () => socket.write("R\0\0\0\x08\0\0\0\x03")).on("data", (chunk) => (received += chunk));
    });
    const frame = await sessionOf({ host: "127.0.0.1", port }, { AFPSQL_DSN_SECRET: `${URI}?sslmode=disable` });
    expect(frame.error).toContain("none is given");
    expect(received).toMatch(/ann/);
    expect(received).not.toMatch(/s3cret/);
  });

  test("a plain connection loads nothing that it doesn't need", async () => {
    const list = tempFile("modules", "");
    const probe = `process.on("exit", () => require("fs").writeFileSync(${JSON.stringify(list)},
      [...process.moduleLoadList, ...Object.keys(require.cache)].join("\\n")))`;
    const env = { NODE_OPTIONS: `--require ${tempFile("probe.cjs", probe)}` };
    expect((await afpsql(["--dsn-secret", inject("dsn"), "--sql", "select 1"], { env })).status).toBe(0);
    expect(readFileSync(list, "utf8")).toMatch(/NativeModule net$/m);
    expect(readFileSync(list, "utf8")).not.toMatch(/NativeModule tls$|\/(zod|yaml|smol-toml)\//m);
  });
});

describe("--dsn-secret-file", () => {
  const DSN = "postgresql://ann:a#b$c@db/shop";
  const read = (name, content, key, env = {}) =>
    readSecretFile(`${tempFile(name, content)}#${key}`, cleanEnv(env)).catch(errorFrame);

  test.each([
    [".env", `# note\n\nA=1\nURL=${DSN}\n`, "URL"],
    [".env.local", `export URL = ${DSN}  # note\n`, "URL"],
    ["prod.env", `URL=old\nURL="${DSN}" # note\n#URL=later\n`, "url"],
    [".env", `URL='${DSN}'\nPEM="one\nURL=within\n"\nBROKEN=\${UNSET}\n`, "URL"],
    [".env", `PW='a#b$c'\nROLE=ann\nURL=postgresql://$ROLE:\${PW}@\${DB_HOST}/\${NAME:-shop}\n`, "URL"],
    ["app.JSON", `{\n"db": {"urls": ["${DSN}"]}\n}`, "db.urls.0"],
    ["app.yml", `base: &base\n  url: ${DSN}\nproduction:\n  <<: *base\n  tag: !custom x\n`, "production.url"],
    ["app.yaml", `---\nspring:\n  datasource.url: "${DSN}"\n`, "spring.datasource.url"],
    ["a#b.toml", `[database]\nurl = '${DSN}'\n`, "database.url"],
  ])("%s %j", async (name, content, key) => {
    const onWindows = `\ufeff${content.replaceAll("\n", "\r\n")}`;
    for (const saved of [content, onWindows, Buffer.from(onWindows, "utf16le")]) {
      expect(await read(name, saved, key, { DB_HOST: "db" })).toBe(DSN);
    }
  });

  const doubling = Array.from({ length: 60 }, () => "A=$A$A\n").join("");
  test.each([
    [".env", "OTHER=s3cret", "URL", "has no key URL"],
    [".env", "URL=", "URL", "empty"],
    [".env", 'URL="s3cret', "URL", "not closed"],
    [".env", `URL=s3cret\${UNSET}`, "URL", "not set"],
    [".env", `A=s3cret\n${doubling}`, "A", "1 MiB"],
    [".env", "url=s3cret\nUrl=s3cret", "URL", "several keys"],
    [".env", Buffer.from("URL=s3creté", "latin1"), "URL", "UTF-8"],
    ["a.json", '{"url": s3cret}', "url", "not valid JSON"],
    ["a.json", '{"db": {"password": "s3cret"}}', "db", "not a string"],
    ["a.json", "{}", "constructor.name", "has no key"],
    ["a.yaml", "a: 1\nurl: s3cret: [", "url", "YAML \\(line 2"],
    ["a.toml", "a = 1\nurl = s3cret", "url", "TOML \\(line 2"],
  ])("refuses %s %#", async (name, content, key, message) => {
    const frame = await read(name, content, key);
    expect(frame).toMatchObject(refusal(message));
    expect(JSON.stringify(frame)).not.toContain("s3cret");
  });

  test("connects", async () => {
    const reference = `${tempFile("app.yaml", `db:\n  url: ${inject("dsn")}`)}#db.url`;
    expect((await afpsql(["--dsn-secret-file", reference, "--sql", "select 1 as n"])).frame.rows).toEqual([{ n: 1 }]);
  });
});

test("any text as a connection string gives a target or a refusal", async () => {
  const words = ["host", "port", "dbname", "user", "sslmode", "connect_timeout", "hostaddr", "options", "__proto__"];
  const piece = fc.constantFrom(...words, "::1", "5432", "require", "%00", "%zz", "%C3", ..."=@/:#?%&,[] '\\\n\0é-");
  const text = fc.tuple(fc.constantFrom("", "postgresql://", "host="), fc.array(piece, { maxLength: 12 }));
  const property = fc.asyncProperty(text, async ([start, pieces]) => {
    const outcome = await resolved({ dsn_secret: start + pieces.join("") });
    if (!outcome.target) expect(outcome.error_code).toBe("invalid_request");
    else expect(JSON.stringify(outcome.target.endpoint)).not.toContain("\\u0000");
  });
  await fc.assert(property, { seed: 7, numRuns: 3000 });
});

describe("secrets", () => {
  test("no part of a badly escaped password becomes an error's text or the name of something", async () => {
    const piece = fc.constantFrom("QQ", "777", ..."@/:#?%&=,[] '\\");
    const password = fc.array(piece, { minLength: 1, maxLength: 6 }).map((pieces) => pieces.join(""));
    const property = fc.asyncProperty(password, async (raw) => {
      for (const dsn_secret of [
        `postgresql://ann:${raw}@db/shop`,
        `host=db password=${raw} user=ann`,
        `postgresql://db/shop?password=${raw}`,
      ]) {
        const outcome = await resolved({ dsn_secret });
        expect(JSON.stringify(outcome.target?.endpoint ?? outcome), dsn_secret).not.toMatch(/QQ|777/);
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 3000 });
  });

  test("a secret in the wrong place is not repeated", async () => {
    const pipe = openPipe(["--log", "all"], { env: { PATH: "/none" } });
    const places = [
      "dsn_secret_env",
      "dsn_secret_file",
      "host",
      "port",
      "user",
      "password_secret_env",
      "profile",
      "ssh",
      "container",
    ];
    const sessions = Object.fromEntries(places.map((name) => [name, { [name]: `${URI}#x` }]));
    sessions.scheme = { dsn_secret: `odbc:${URI}`, password_secret: "s3cret", read_dsn_secret: URI };
    expect((await pipe.send({ code: "config", sessions })).sessions.scheme.dsn_secret).toBe("***");
    for (const session of Object.keys(sessions)) {
      expect(await pipe.send({ code: "session_info", session })).toMatchObject(refusal(""));
    }
    expect(pipe.lines.join("\n")).not.toContain("s3cret");
  });
});
