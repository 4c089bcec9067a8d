// Builds the indexes that advise gives for a help desk's slow queries, beside an index on every column that they filter by.
import pg from "pg";
import { hasHypopg, startRecording } from "../../advise/server.ts";
import { median, report, startPipe, timeMs } from "../measure.ts";

const SCHEMA = `
  select setseed(0.5);
  create function pick(n int) returns int language sql return 1 + floor(random() * n)::int;
  create table accounts as select n as id, 'acct-' || n as slug, (array['free', 'free', 'team', 'business'])[pick(4)] as plan
    from generate_series(1, 2000) n;
  create table users as select n as id, pick(2000) as account_id, 'Person' || n || '@Example.org' as email, md5(n::text) as api_key,
      now() - random() * interval '365 days' as last_seen_at, case when random() < 0.03 then now() end as deleted_at
    from generate_series(1, 60000) n;
  create table tickets as select n as id, 1 + floor(2000 * random() ^ 3)::int as account_id, pick(60000) as requester_id,
      case when random() < 0.99 then pick(500) end as assignee_id,
      case when random() < 0.02 then 'open' when random() < 0.01 then 'pending' else 'closed' end as status, pick(4) as priority,
      now() - (200000 - n) * interval '3 min' as created_at, now() - random() * interval '400 days' as updated_at,
      'T-' || md5(n::text) as reference, repeat('subject ', 8) as subject
    from generate_series(1, 200000) n;
  create table comments as select n as id, pick(200000) as ticket_id, pick(60000) as author_id, random() < 0.8 as is_public,
      now() - (300000 - n) * interval '2 min' as created_at, repeat('body ', 16) as body
    from generate_series(1, 300000) n;
  create table jobs as select n as id, (array['mail', 'sync', 'report'])[pick(3)] as queue,
      now() - (150000 - n) * interval '1 min' as run_at, case when n < 149700 then now() end as done_at, pick(200000) as ticket_id
    from generate_series(1, 150000) n;
  create table invoices as select n as id, pick(2000) as account_id, current_date - pick(1000) as due_on, pick(100000) as cents,
      random() < 0.98 as is_paid
    from generate_series(1, 100000) n;
  ${["accounts", "users", "tickets", "comments", "jobs", "invoices"].map((table) => `alter table ${table} add primary key (id)`).join(";")}`;

const QUERIES = [
  "select * from users where lower(email) = 'person777@example.org' and deleted_at is null",
  "select id, account_id from users where api_key = md5('4242')",
  "select * from users where account_id = 77 and deleted_at is null order by last_seen_at desc",
  "select count(*) from users where last_seen_at > now() - interval '1 day'",
  "select * from tickets where account_id = 1 order by created_at desc limit 25",
  "select * from tickets where account_id = 900 and status = 'open' order by priority, created_at",
  "select * from tickets where assignee_id = 42 and status in ('open', 'pending') order by updated_at desc limit 50",
  "select * from tickets where assignee_id is null order by created_at limit 10",
  "select * from tickets where reference = 'T-' || md5('999')",
  "select * from tickets where requester_id = 31337",
  "select * from tickets order by updated_at desc limit 100",
  "select status, count(*) from tickets where account_id = 500 group by status",
  "select date_trunc('hour', created_at), count(*) from tickets where created_at >= now() - interval '2 days' group by 1",
  "select t.* from tickets t join accounts a on a.id = t.account_id where a.slug = 'acct-1200'",
  "select t.id from tickets t join users u on u.id = t.requester_id where u.email = 'Person5000@Example.org'",
  "select * from comments where ticket_id = 123456 and is_public order by created_at",
  "select * from comments where author_id = 2024 order by created_at desc limit 20",
  "select t.id, (select max(created_at) from comments c where c.ticket_id = t.id) from tickets t where t.id between 500 and 504",
  "select c.* from comments c join tickets t on t.id = c.ticket_id where t.requester_id = 99",
  "select * from jobs where queue = 'mail' and done_at is null and run_at <= now() order by run_at limit 10",
  "select exists (select from jobs where ticket_id = -1 and done_at is null)",
  "select account_id, sum(cents) from invoices where not is_paid and due_on < current_date group by 1",
  "select * from invoices where account_id = 15 and due_on between current_date - 90 and current_date",
  "select priority, avg(updated_at - created_at) from tickets where status = 'closed' group by 1",
];

/** Each column that a WHERE or a join tests, and that is no primary key. */
const FILTERED = {
  accounts: ["slug"],
  users: ["email", "deleted_at", "api_key", "account_id", "last_seen_at"],
  tickets: ["account_id", "status", "assignee_id", "reference", "requester_id", "created_at"],
  comments: ["ticket_id", "is_public", "author_id"],
  jobs: ["queue", "done_at", "run_at", "ticket_id"],
  invoices: ["is_paid", "due_on", "account_id"],
};

const ADDED =
  "from pg_index where indrelid >= 16384 and not indisprimary and indexrelid::regclass::text !~ '^pg_toast'";

async function timeQueries(client) {
  const times = [];
  for (const sql of QUERIES) {
    const runs = [];
    for (let round = 0; round < 5; round++) runs.push(await timeMs(() => client.query(sql)));
    times.push(Math.min(...runs));
  }
  return times;
}

const total = (values) => values.reduce((a, b) => a + b, 0);

async function benchmarkAdvice() {
  const cluster = await startRecording({ withHypopg: hasHypopg });
  const client = new pg.Client(cluster.dsn);
  const pipe = startPipe(["--dsn-secret", cluster.dsn]);
  try {
    await client.connect();
    await client.query(SCHEMA);
    await client.query("vacuum analyze");
    await client.query("create extension pg_stat_statements; select pg_stat_statements_reset()");
    const before = await timeQueries(client);
    report(`${QUERIES.length} queries, primary keys only`, { ms: total(before) });

    const sets = {
      "every filtered column": Object.entries(FILTERED).flatMap(([table, columns]) =>
        columns.map((column) => `create index on ${table} (${column})`),
      ),
    };
    for (const how of hasHypopg ? ["unverified", "with HypoPG"] : ["unverified"]) {
      if (how === "with HypoPG") await client.query("create extension hypopg");
      for (const top of [10, 25]) {
        const { rows, trace } = await pipe.send({ code: "advise", top });
        sets[`advise --top ${top}, ${how}, given in ${trace.duration_ms} ms`] = rows.map(({ sql }) => sql);
      }
    }
    for (const [name, statements] of Object.entries(sets)) {
      for (const sql of statements) await client.query(sql.replace("CONCURRENTLY ", ""));
      await client.query("analyze users");
      const after = await timeQueries(client);
      const added = `select sum(pg_relation_size(indexrelid)) / 1e6 as mb, array_agg(indexrelid::regclass::text) as names ${ADDED}`;
      const [{ mb, names }] = (await client.query(added)).rows;
      report(name, {
        indexes: statements.length,
        MB: Number(mb),
        "speed-up in all": total(before) / total(after),
        "median speed-up": median(before.map((ms, at) => ms / after[at])),
      });
      await client.query(`drop index ${names}`);
    }
  } finally {
    await pipe.end();
    await client.end();
    await cluster.stop();
  }
}

async function benchmarkValues({ dsn, client }) {
  await client.query(`create unlogged table readings with (autovacuum_enabled = off) as
    select n as id, n % 1000 as sensor, case when n % 50 = 0 then 'fault' else 'ok' end as state, date '2020-01-01' + n / 10000 as day
    from generate_series(1, 10000000) n`);
  const pipe = startPipe(["--dsn-secret", dsn]);
  try {
    for (const prepare of ["select", "analyze readings"]) {
      await client.query(prepare);
      const frame = await pipe.send({ code: "inspect", action: "values", name: "readings" });
      report(`inspect values on 10M rows, from ${frame.source}`, {
        ms: frame.trace.duration_ms,
        bytes: JSON.stringify(frame).length,
      });
    }
  } finally {
    await pipe.end();
  }
}

export default async (database) => {
  await benchmarkAdvice();
  await benchmarkValues(database);
};
