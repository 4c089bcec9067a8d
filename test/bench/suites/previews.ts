// Preview plus apply on a table of a million rows, beside pg-dry-run.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startProxy } from "../../support/proxy.ts";
import { installPeer, peakMemoryMb, race, report, startPipe } from "../measure.ts";

const SETUP = `
  create table account (id int primary key, email text not null, status text not null, visits int not null, note text);
  insert into account select g, 'user' || g || '@example.com', 'open', 0, md5(g::text) from generate_series(1, 1000000) g;
  create table level0 (id int primary key);
  insert into level0 values (1), (2);
  ${[1, 2, 3, 4]
    .map(
      (n) => `create table level${n} (id int primary key, up int references level${n - 1} on delete cascade);
        insert into level${n} select g, 1 + g % (2 * 3 ^ ${n - 1})::int from generate_series(1, (2 * 3 ^ ${n})::int) g;`,
    )
    .join("")}
  create table invoice (id int primary key, sent int not null);
  insert into invoice values (1, 0);
  create table audit (id bigserial primary key, at timestamptz default clock_timestamp(), invoice int);
  create function log_invoice() returns trigger language plpgsql as
    'begin insert into audit (invoice) values (new.id); return null; end';
  create trigger logged after update on invoice for each row execute function log_invoice();
  analyze`;
const FILL_AUDIT = "insert into audit (at, invoice) select now(), 1 from generate_series(1, 10000000); analyze audit";
const UPDATE = "update account set visits = visits + 1 where id <= $1";

export default async ({ dsn, client }) => {
  await client.query(SETUP);
  const { createDryRunner } = await import(join(installPeer("pg-dry-run", "0.1.2"), "dist/index.js"));
  const state = mkdtempSync(join(tmpdir(), "afpsql-bench-"));

  function ours(url) {
    const pipe = startPipe(["--dsn-secret", url], { env: { ...process.env, AFPSQL_STATE_DIR: state } });
    return {
      child: pipe.child,
      propose: (sql, params) => pipe.send({ code: "preview", sql, params, max_rows: 100_000 }),
      apply: ({ proposal }) => pipe.send({ code: "apply", proposal, permission: "write" }),
      close: pipe.end,
    };
  }
  const theirs = (url) => createDryRunner({ url, maxRows: 100_000 });
  const update = async (tool, rows) => tool.apply(await tool.propose(UPDATE, [rows]));

  try {
    const [afpsql, peer] = [ours(dsn), theirs(dsn)];
    for (const rows of [1, 1000, 10_000]) {
      const ms = await race(7, { afpsql: () => update(afpsql, rows), peer: () => update(peer, rows) });
      report(`preview and apply, ${rows} of 1M rows`, {
        "afpsql ms": ms.afpsql,
        "pg-dry-run ms": ms.peer,
        "times faster": ms.peer / ms.afpsql,
      });
    }
    await client.query(FILL_AUDIT);
    let audited;
    const ms = await race(15, {
      preview: async () => {
        audited = await afpsql.propose("update invoice set sent = sent + 1 where id = $1", [1]);
      },
      apply: async () => {
        const { effect } = await afpsql.apply(audited);
        if (!effect.complete || effect.cascades[0].row_count !== 1) throw new Error("the audit row was not seen");
      },
    });
    report("one row, whose trigger appends to 10M", { "preview ms": ms.preview, "verified apply ms": ms.apply });
    await Promise.all([afpsql.close(), peer.close()]);

    const proxy = await startProxy(dsn);
    for (const [at, [name, open]] of Object.entries({ afpsql: ours, "pg-dry-run": theirs }).entries()) {
      const tool = open(proxy.dsn);
      await update(tool, 1);
      for (const [work, sql, value] of [
        ["an update", UPDATE, 1],
        ["a delete with 4 cascade levels", "delete from level0 where id = $1", at + 1],
      ]) {
        let proposal;
        const preview = await proxy.count(async () => {
          proposal = await tool.propose(sql, [value]);
        });
        report(`round trips of ${name}, ${work}`, { preview, apply: await proxy.count(() => tool.apply(proposal)) });
      }
      await tool.close();
    }
    proxy.close();

    for (const sql of [UPDATE, "delete from account where id <= $1"]) {
      const tool = ours(dsn);
      const peak = peakMemoryMb(tool.child);
      const started = performance.now();
      const proposal = await tool.propose(sql, [100_000]);
      const receipt = await tool.apply(proposal);
      const ms = performance.now() - started;
      await tool.close();
      const [proposalKb, receiptKb] = [proposal, receipt].map((frame) => JSON.stringify(frame).length / 1024);
      report(`${sql.split(" ")[0]} of 100,000 rows`, {
        ms,
        "peak MB": await peak,
        "proposal frame kB": proposalKb,
        "receipt frame kB": receiptKb,
      });
    }
  } finally {
    rmSync(state, { recursive: true, force: true });
  }
};
