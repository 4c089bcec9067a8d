// What the gate adds to a one-row write, beside the same write made directly, and what a large proposal costs.
import { spawn } from "node:child_process";
import pg from "pg";
import { BINARY, median, peakMemoryMb, race, report, run, timeMs } from "../measure.ts";

const ROUNDS = 300;
const UPDATE = "update customer set email = $1 where customer_id = $2";

/** Like Pagila: a ten-column table with three indexes, a foreign key and a timestamp trigger, among 70 others. */
const SCHEMA = `
  revoke create on schema public from public;
  create table store (store_id int primary key);
  insert into store values (1), (2);
  create table customer (
    customer_id serial primary key, store_id int not null references store, first_name text not null,
    last_name text not null, email text, address_id int not null, activebool boolean not null default true,
    create_date date not null default current_date, last_update timestamptz default now(), active int);
  create index on customer (store_id);
  create index on customer (address_id);
  create index on customer (last_name);
  create function touch() returns trigger language plpgsql as 'begin new.last_update := now(); return new; end';
  create trigger touch before update on customer for each row execute function touch();
  insert into customer (store_id, first_name, last_name, address_id)
  select 1 + n % 2, 'first' || n, 'last' || n, n from generate_series(1, 599) n;`;

async function addTables(client, from, to) {
  for (let first = from; first <= to; first += 200) {
    const numbers = Array.from({ length: Math.min(200, to - first + 1) }, (_, index) => first + index);
    await client.query(numbers.map((n) => `create table other_${n} (id int primary key)`).join(";"));
  }
  await client.query("vacuum analyze");
}

export default async ({ dsn, client }) => {
  const roles = [];
  const sessions = [];
  let writes = 0;
  const values = () => [`mail${++writes}@example.org`, String(1 + (writes % 599))];
  const direct = () => client.query(UPDATE, values());

  async function agent(options) {
    const role = `afpsql_bench_${process.pid}_${roles.length}`;
    await client.query(`create role ${role} login`);
    const { rows } = await client.query(`select agent_gate.register_agent($1, $1, '', ${options}) ->> 'executor' e`, [
      role,
    ]);
    roles.push(role, rows[0].e);
    await client.query(`grant select, update on customer to ${rows[0].e}`);
    const session = new pg.Client(Object.assign(new URL(dsn), { username: role }).href);
    sessions.push(session);
    await session.connect();
    return async (outcome, call, params) => {
      const { reply } = (await session.query(`select agent_gate.${call} as reply`, params)).rows[0];
      if (reply.outcome !== outcome) throw new Error(JSON.stringify(reply));
      return reply.proposal;
    };
  }

  await client.query(SCHEMA);
  await addTables(client, 1, 70);
  await run(process.execPath, [BINARY, "gate", "install", "--permission", "write", "--dsn-secret", dsn]);
  try {
    const plain = await agent("p_max_rows => 10");
    const budgeted = await agent("p_max_rows_per_window => 100000000");
    const held = await agent("p_requires_approval => true, p_max_rows => 100000");
    const atOnce = (call) => () => call("kept", "propose_and_commit($1, 'bench', $2)", [UPDATE, values()]);
    const propose = (call, outcome) => call(outcome, "propose($1, 'bench', $2)", [UPDATE, values()]);

    const compare = async (work) => {
      const ms = await race(ROUNDS, { direct, gated: atOnce(plain), budgeted: atOnce(budgeted) });
      report(work, {
        "direct ms": ms.direct,
        "gated ms": ms.gated,
        "added ms": ms.gated - ms.direct,
        ratio: ms.gated / ms.direct,
        "with a budget ms": ms.budgeted,
      });
    };
    await compare("one-row update, propose_and_commit");

    const steps = { propose: [], approve: [], commit: [] };
    for (let round = 0; round < ROUNDS; round++) {
      let id;
      steps.propose.push(await timeMs(async () => (id = await propose(held, "held"))));
      steps.approve.push(await timeMs(() => client.query("select agent_gate.approve($1)", [id])));
      steps.commit.push(await timeMs(() => held("kept", "commit($1)", [id])));
    }
    report(
      "one-row update with approval",
      Object.fromEntries(Object.entries(steps).map(([step, ms]) => [`${step} ms`, median(ms)])),
    );

    await client.query(`insert into customer (store_id, first_name, last_name, address_id)
                        select 1, 'first' || n, 'last' || n, n from generate_series(600, 10000) n`);
    for (const rows of [1000, 10_000]) {
      const sql = `update customer set email = '${rows}.' || customer_id where customer_id <= ${rows}`;
      let id;
      const holdMs = await timeMs(async () => (id = await held("held", "propose($1, 'bench')", [sql])));
      await client.query("select agent_gate.approve($1)", [id]);
      report(`update of ${rows} rows with approval`, {
        "propose ms": holdMs,
        "commit ms": await timeMs(() => held("kept", "commit($1)", [id])),
        "propose its undo ms": await timeMs(() => held("held", "undo($1)", [id])),
      });
    }
    await client.query("delete from customer where customer_id >= 600");

    await client.query(`
      set search_path = agent_gate_internal;
      insert into proposals (agent_id, agent, sql, intent, settings)
      select agent_id, agent, sql, intent, settings from proposals, generate_series(1, 1000000) where id = 1;
      insert into states select id, 'kept', at from proposals on conflict do nothing;
      insert into record (agent_id, agent, proposal, verb, outcome, effect, digest, rows_written)
      select agent_id, agent, n, verb, outcome, effect, digest, 1
      from (select * from record where outcome = 'kept' limit 1) r, generate_series(1, 1000000) n;
      insert into spending select agent_id, clock_timestamp(), total + n
      from (select * from spending order by total desc limit 1) s, generate_series(1, 1000000) n;
      reset search_path`);
    await client.query("vacuum analyze");
    await compare("the same with 1M entries in the record");

    let peak;
    const exportMs = await timeMs(async () => {
      peak = await peakMemoryMb(
        spawn(process.execPath, [BINARY, "gate", "audit", "--dsn-secret", dsn], { stdio: "ignore" }),
      );
    });
    report("gate audit of 1M entries", { s: exportMs / 1000, "peak MB": peak });

    await addTables(client, 71, 10_000);
    await compare("the same with 10,000 tables as well");
  } finally {
    await Promise.all(sessions.map((session) => session.end()));
    if (roles.length > 0) await client.query(`drop owned by ${roles}; drop role ${roles}`);
  }
};
