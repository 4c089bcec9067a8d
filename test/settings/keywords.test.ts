// Our grammar is the newest. The server is the oracle for which words are still names to it.
import { expect, test } from "vitest";
import { callsIn } from "../../src/sql/calls.ts";
import { parseOne } from "../../src/sql/classify.ts";
import { commandLine, sqlFile } from "../checks/support.ts";
import { openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase();
const run = commandLine(db);

/** Every keyword that PostgreSQL 15 to 18 added. */
const ADDED =
  `matched merge parameter absent format indent json json_array json_arrayagg json_object json_objectagg keys
  scalar system_user conditional empty error json_exists json_query json_scalar json_serialize json_table json_value keep
  merge_action nested omit path plan quotes source string target unconditional enforced objects period virtual`.split(
    /\s+/,
  );

test.each(ADDED)("%s can name a table, a column, a function and a type", async (word) => {
  const call = await parseOne(`select ${word.toUpperCase()}('é', t.${word}::${word}), '${word}' from ${word} t`);
  expect(callsIn(call).map(({ name }) => name)).toContain(word);
  await parseOne(`create table ${word} (${word} json, b ${word})`);
  await parseOne(`update ${word} set ${word} = ${word} + 1`);
});

test("the newer syntax still parses, and an error is placed where it is", async () => {
  await parseOne("select system_user, json_value(j, '$' returning int), json_object('a': 1) from t where j is json");
  await parseOne("select j is json, json_value(j, 1, 2) from t");
  await expect(parseOne("select 'é' from system_user where and")).rejects.toMatchObject({ fields: { position: "35" } });
  await expect(parseOne("select 1 a system_user")).rejects.toThrow('syntax error at or near "system_user"');
});

test("a table named system_user works wherever the server allows it", async () => {
  const file = sqlFile([
    "create table system_user (id int primary key, system_user text)",
    "insert into system_user values (1, 'a')",
    "create index on system_user (lower(system_user))",
  ]);
  for (const flags of [["--dry-run"], ["--rehearse"], []]) {
    const { status, frames } = await run(["--sql-file", file, "--permission", "write", ...flags]);
    expect(status, JSON.stringify(frames)).toBe(db.major < 16 ? 0 : 1);
    if (db.major >= 16) expect(frames[0]).toMatchObject({ sqlstate: "42601" });
  }
  if (db.major >= 16) return;

  const sql = "update system_user set system_user = system_user || 'b' where system_user = 'a' returning system_user";
  expect((await run(["--explain", "--sql", sql])).status).toBe(0);
  const pipe = openPipe(["--dsn-secret", db.dsn]);
  const proposal = await pipe.send({ code: "preview", sql });
  expect(
    await pipe.send({ code: "apply", proposal: proposal.proposal, options: { permission: "write" } }),
  ).toMatchObject({ code: "receipt" });
  expect((await pipe.query("/* parsed */ table system_user")).rows).toEqual([{ id: 1, system_user: "ab" }]);
  expect(await pipe.query("select system_usr from system_user")).toMatchObject({
    suggestions: [expect.stringContaining("system_user")],
  });
});
