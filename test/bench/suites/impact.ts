// Which generated statements block a table while they scan or rewrite it: afpsql's answers and Squawk's, against the truth.
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { DDL_SCHEMA, generatedMigrations, reallyDone } from "../../checks/generated-ddl.ts";
import { installPeer, report, startPipe } from "../measure.ts";

const MIGRATIONS = 400;
/** Not the seed of the tests. */
const SEED = 1000;

/** Squawk's rules about scans and rewrites. The others are about style, timeouts and broken clients. */
const ABOUT_WORK =
  /^(changing-column-type|adding-(field-with-default|not-nullable-field|required-field|foreign-key-constraint|serial-primary-key-field)|constraint-missing-not-valid|disallowed-unique-constraint|require-concurrent-(index-creation|reindex)|ban-(alter-domain-with-add-constraint|concurrent-index-creation-in-transaction))$/;

export default async ({ dsn, client }) => {
  await client.query(DDL_SCHEMA);
  const version = (await client.query("show server_version")).rows[0].server_version.split(" ")[0];
  const cases = [];
  for (const sql of new Set(generatedMigrations(SEED, MIGRATIONS, 2).flat())) {
    const [{ work }] = await reallyDone(client, [sql]);
    // These scan without blocking anyone.
    const blocksNobody = /validate constraint|concurrently|^create table copied/.test(sql);
    if (work && !blocksNobody && !sql.startsWith("set ")) cases.push({ sql, work, isSlow: work !== "instant" });
  }

  const pipe = startPipe(["--dsn-secret", dsn]);
  const ours = [];
  for (const { sql } of cases) ours.push(await pipe.send({ code: "dry_run", sql }));
  await pipe.end();

  const squawk = join(installPeer("squawk-cli", "2.74.0"), "js/bin/squawk");
  const input = cases.map(({ sql }) => `${sql};`).join("\n");
  const { stdout } = spawnSync(process.execPath, [squawk, "--reporter", "json", "--pg-version", version], {
    input,
    maxBuffer: 2 ** 28,
  });
  const flagged = new Set(
    JSON.parse(stdout)
      .filter(({ rule_name }) => ABOUT_WORK.test(rule_name))
      .map(({ line }) => line),
  );

  const count = (isFlagged, isSlow) =>
    cases.filter((each, at) => each.isSlow === isSlow && isFlagged(at) !== isSlow).length;
  const warns = (at) => ours[at].findings.some(({ code }) => code === "blocking_work");
  const slow = cases.filter(({ isSlow }) => isSlow).length;
  report(`of ${slow} slow statements, missed`, {
    afpsql: count(warns, true),
    Squawk: count((at) => flagged.has(at), true),
  });
  report(`of ${cases.length - slow} instant statements, flagged`, {
    afpsql: count(warns, false),
    Squawk: count((at) => flagged.has(at), false),
  });
  const works = ours.map(({ impact }, at) => (impact.work === "unknown" ? "unknown" : impact.work === cases[at].work));
  report(
    "afpsql's `work`",
    Object.fromEntries(
      [
        ["right", true],
        ["wrong", false],
        ["unknown", "unknown"],
      ].map(([name, kind]) => [name, works.filter((each) => each === kind).length]),
    ),
  );
};
