// Each feature through each interface, on a small schema and on one with a hundred times the tables and rows.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openCallers } from "../callers.ts";
import { race, report } from "../measure.ts";

const WRITE = { permission: "write" };

const workFor = (rows) => {
  const [read, write] = ["select * from ticket", "update ticket set opened = opened + interval '1 s'"].map(
    (sql) => `${sql} where id <= ${rows}`,
  );
  const applied = async (call, { proposal }) => call("apply", { proposal, ...WRITE });
  return {
    query: (call) => call("query", { sql: read }),
    "inspect schema": (call) => call("inspect", { action: "schema" }),
    "inspect health": (call) => call("inspect", { action: "health" }),
    explain: (call) => call("explain", { sql: read }),
    advise: (call) => call("advise", { sql: "select * from ticket where subject = 'x'" }),
    "dry run of DDL": (call) => call("dry_run", { sql: "alter table tenant alter id type bigint" }),
    rehearse: (call) => call("rehearse", { sql: write, ...WRITE }),
    "preview of a cascade to every table": (call) => call("preview", { sql: "delete from tenant where id = 2" }),
    async "preview, apply and undo"(call) {
      const { receipt } = await applied(call, await call("preview", { sql: write }));
      await applied(call, await call("undo", { receipt }));
    },
    history: (call) => call("history", { table: "ticket" }),
  };
};

export default async function interfaces({ dsn, client }) {
  await client.query(`create table tenant (id int primary key); insert into tenant values (1), (2);
    create table ticket (id int primary key, subject text, opened timestamptz);
    insert into ticket select n, md5(n::text), now() from generate_series(1, 100000) n`);
  const before = process.env;
  const state = mkdtempSync(join(tmpdir(), "afpsql-bench-"));
  process.env = { ...before, AFPSQL_STATE_DIR: state };
  const callers = Object.entries(await openCallers(dsn));
  try {
    let tables = 0;
    for (const size of [10, 1000]) {
      for (; tables < size; tables++)
        await client.query(
          `create table part_${tables} (id int primary key, tenant int references tenant on delete cascade)`,
        );
      await client.query("vacuum analyze");
      for (const [name, work] of Object.entries(workFor(size))) {
        const ms = await race(5, Object.fromEntries(callers.map(([way, { call }]) => [way, () => work(call)])));
        report(`${name}, ms with ${size} tables and rows`, ms);
      }
    }
  } finally {
    for (const [, { close }] of callers) await close();
    process.env = before;
    rmSync(state, { recursive: true });
  }
}
