// A backfill in batches, beside the plain UPDATE. BATCH_BENCH_ROWS sets the larger size.
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BINARY, peakMemoryMb, report, timeMs } from "../measure.ts";

const ROWS = Number(process.env.BATCH_BENCH_ROWS ?? 1_000_000);
const BATCH_ROWS = 10_000;
const UPDATE = "update account set visits = visits + 1";
const LOCK_AGE = `select coalesce(max(extract(epoch from clock_timestamp() - xact_start)), 0) * 1000 as ms
  from pg_stat_activity where datname = current_database() and backend_xid is not null`;

const fill = (rows) => [
  "drop table if exists account",
  `create table account (id int, email text not null, status text not null, visits int not null, note text)`,
  `insert into account select g, 'user' || g || '@example.com', 'open', 0, md5(g::text) from generate_series(1, ${rows}) g`,
  "alter table account add primary key (id)",
  "vacuum analyze account",
  "checkpoint",
];

export default async ({ dsn, client }) => {
  const state = mkdtempSync(join(tmpdir(), "afpsql-bench-"));
  const reset = async (rows) => {
    for (const sql of fill(rows)) await client.query(sql);
  };

  async function command(...args) {
    const started = performance.now();
    const child = spawn(process.execPath, [BINARY, "--dsn-secret", dsn, ...args], {
      env: { ...process.env, AFPSQL_STATE_DIR: state },
    });
    let lockMs = 0;
    const watch = setInterval(async () => {
      lockMs = Math.max(lockMs, (await client.query(LOCK_AGE)).rows[0].ms);
    }, 100);
    const [output, mb] = await Promise.all([child.stdout.toArray(), peakMemoryMb(child)]);
    clearInterval(watch);
    const frame = JSON.parse(output.join(""));
    if (frame.code.endsWith("error") || frame.skipped) throw new Error(JSON.stringify(frame));
    return { frame, ms: performance.now() - started, mb, lockMs };
  }

  try {
    for (const rows of [ROWS / 10, ROWS]) {
      await reset(rows);
      const plainMs = await timeMs(() => client.query(UPDATE));
      await reset(rows);
      const preview = await command("preview", "--sql", UPDATE, "--in-batches", String(BATCH_ROWS));
      const apply = await command("apply", preview.frame.proposal, "--permission", "write");
      const undo = await command("undo", apply.frame.receipt);
      const restore = await command("apply", undo.frame.proposal, "--permission", "write");
      report(`${rows} rows, ${BATCH_ROWS} to a batch`, {
        "plain UPDATE ms": plainMs,
        "preview and apply, times that": (preview.ms + apply.ms) / plainMs,
        "undo and apply, times that": (undo.ms + restore.ms) / plainMs,
      });
      for (const [name, { ms, mb, lockMs }] of Object.entries({ preview, apply, undo, "its apply": restore })) {
        report(`  ${name}`, { ms, "µs a row": (ms * 1000) / rows, "peak MB": mb, "longest write seen, ms": lockMs });
      }
    }
  } finally {
    rmSync(state, { recursive: true, force: true });
  }
};
