import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { trigger } from "../previews/oversight.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { LOOKUP_ONLY, openSession, outcomeOf, PRIVATE, ROWS, RULES, SHOP, WRITE } from "./write-support.ts";

const db = useDatabase();
let agent;
beforeEach(async () => {
  await db.rows(`drop schema public cascade; create schema public; ${SHOP} ${ROWS}`);
  agent = openSession(db.dsn);
});
afterEach(() => expect(agent.said.join("\n")).not.toMatch(PRIVATE));

async function expectOutcomes(statements, outcome) {
  const frames = [];
  for (const sql of statements) frames.push({ sql, ...(await agent.write(sql)) });
  expect(frames.filter((frame) => outcomeOf(frame) !== outcome)).toEqual([]);
}

test.each([
  ["nothing else", "select"],
  ["a default that is refused", "alter table users alter visits set default counted()"],
  [
    "such a default behind a cascade",
    "create table kid (id int references users on update cascade, n int default counted())",
  ],
  [
    "a trigger that can't be followed",
    `create function opaque() returns trigger language plpgsql as $$ begin execute 'select'; return new; end $$;
    create trigger opaque before update on users for each row execute function opaque()`,
  ],
])("a table in a trigger's secret branch can't be changed, beside %s", async (_, beside) => {
  await db.rows(`create table flagged (id int);
    create function flag() returns trigger language plpgsql as
      $$ begin if new.ssn like 's%' then perform from public.flagged; end if; return new; end $$;
    create trigger flag before update on users for each row execute function flag();
    create function counted() returns int language sql as $$ select count(*)::int from users where ssn like 's%' $$;
    ${beside}`);
  expect((await agent.write("alter table flagged add d int")).error).toContain("depends on what flagged is");
  expect(await agent.write("alter table notes add d int")).toMatchObject({ code: "result" });
});

test("ordinary writes run", () =>
  expectOutcomes(
    [
      "update users set status = 'paid' where email = 'SECRET1@example.com' returning *",
      "insert into users as u values (99, null, null, null, 7) returning cap",
      "update users set name = null, salary = default where id = 2",
      "insert into orders (user_id, total) select id, 1 from users where name is not null",
      "with gone as (delete from users where id = 4 returning *) insert into notes (body) select status from gone",
      "update users u set visits = 2 from orders o where o.user_id = u.id and o.card is not null",
      "create table copy as select id, status from users",
      "select id into other from users",
      "create view active as select id, status from users where status = 'paid'",
      "create view jotted as select * from notes",
      "update jotted set body = 'x'",
      "create table tags (user_id int references users, tag text default lower('A'))",
      "create index on users (status)",
      "create index concurrently by_total on orders (total)",
      "drop index by_total",
      "alter table users add note text default 'x', alter status set default 'y'",
      "alter table users rename note to remark",
      "alter table users alter remark type varchar(10)",
      "alter table users drop remark",
      "comment on column users.name is 'masked'",
      "vacuum analyze users",
      "drop table copy, other",
      "truncate users cascade",
    ],
    "result",
  ));

test("nothing copies a private value, or tests a guess", async () => {
  await db.rows(`create function peek() returns text language sql as 'select min(name) from users';
    create procedure spill() language sql as 'insert into notes (body) select name from users'`);
  await expectOutcomes(
    [
      "update users set name = 'Ada' where id = 1",
      "update users set email = 'Ada' where id = 1",
      "insert into users (email) values ('Ada')",
      "update users set cap = 5 where id = 1",
      "update users set salary = salary, cap = 5 where id = 1",
      "update users set email = 'afafafaf-0000-0000-0000-000000000000' where id = 1",
      "insert into coupons (code) values ('guess')",
      "create table copy as select * from users",
      "create view v as select name from users",
      "create view v as select u from users u",
      "create view v as select * from users",
      "create view v as select most_common_vals::text from pg_stats",
      "create materialized view v as select id from users order by salary",
      "create index on users (name)",
      "create index on users (id) where salary > 5",
      "create unique index on users (left(name, 1))",
      "create index on users (md5(users::text))",
      "alter table users add check (salary > 5)",
      "alter table users add open text generated always as (name) stored",
      "alter table users alter status type text using name",
      "alter table users alter status type text using ctid",
      "alter table users alter cap type smallint",
      "alter table users alter name type int using name::int",
      "alter table users rename name to open",
      "alter table users rename to open",
      "alter table users drop name",
      "alter table users disable trigger stamp",
      "alter table notes add taken text default peek()",
      "alter table notes add x xml default table_to_xml('users', true, true, '')",
      "alter table notes add foreign key (body) references coupons",
      "create table child () inherits (users)",
      "create trigger t after update on users for each row execute function stamp()",
      "create rule r as on update to users do insert into notes (body) values (old.name)",
      "create function f() returns int language sql as 'select 1'",
      "drop table coupons",
      "drop table notes cascade",
      "do $$ begin perform 1; end $$",
      "call spill()",
      "prepare p as delete from notes",
      "grant select on users to public",
    ],
    "privacy_refused",
  );
  await expectOutcomes(["truncate sessions", "drop table sessions", "delete from sessions"], "42P01");
  await expectOutcomes(["update users set ssn = null", "alter table users drop ssn"], "42703");
  agent.said.splice(-5);
});

test.each([
  ["date default now()", "privacy_refused"],
  ["text default now()::date", "privacy_refused"],
  ["int default random() * 3", "privacy_refused"],
  ["timestamptz default date_trunc('day', now())", "privacy_refused"],
  ["timestamptz default now()", "result"],
  ["text default md5(random()::text)", "result"],
  ["uuid default gen_random_uuid()", "result"],
])("a masked column of %s gives %s", async (definition, outcome) => {
  await db.rows(`create table drawn (id int, name ${definition})`);
  agent = openSession(db.dsn, 'mask_columns = ["drawn.name"]');
  await expectOutcomes(["insert into drawn (id) values (1)"], outcome);
});

test("a new column that a rule would mask can't be filled with guesses", async () => {
  agent = openSession(db.dsn, 'mask_columns = ["*.name"]');
  await expectOutcomes(
    [
      "create table g as select 'Ada' as name",
      "create table g (name) as values ('Ada')",
      "create view g as select 'Ada' as name",
      "create table g (id int, name text default 'Ada' || left(random()::text, 0))",
      "create table g (id int, name text generated always as ('Ada') stored)",
      "alter table notes add name text default 'Ada'",
      "alter table notes rename body to name",
    ],
    "privacy_refused",
  );
  await expectOutcomes(["create table g (id int default 1, name text)"], "result");
  await expectOutcomes(["insert into g (name) values ('Ada')"], "privacy_refused");
});

test("a lookup column takes the values that the caller sends, if no masked column could be compared with them", async () => {
  agent = openSession(db.dsn, LOOKUP_ONLY);
  await expectOutcomes(
    [
      "update users set email = lower('New@example.com') where id = 2",
      "insert into users (email) values ('SECRET3@example.com') on conflict (email) do update set email = excluded.email returning *",
    ],
    "result",
  );
  await expectOutcomes(["update users set email = 'x'"], "23505");
  await expectOutcomes(
    [
      "insert into users (email) select n || '@example.com' from generate_series(1, 9) n on conflict do nothing",
      "update users set email = (select min(body) from notes) where id = 1",
      "update users set email = 'afafafaf-0000-0000-0000-000000000000' where id = 1",
    ],
    "privacy_refused",
  );
  agent = openSession(db.dsn, LOOKUP_ONLY.replace('"users.salary"', '"coupons.code"'));
  await expectOutcomes(["update users set email = 'Ada' where id = 1"], "privacy_refused");
});

test("a rule that the next call may leave out permits nothing", async () => {
  const GUESS = "update users set email = 'Ada' where id = 1";
  const flags = { hide_tables: ["orders", "coupons"], hide_columns: ["users.name", "users.salary"] };
  agent = openSession(db.dsn, RULES, { flags });
  await expectOutcomes([GUESS], "privacy_refused");
  await expectOutcomes(["update users set visits = 1"], "result");
  await db.rows(trigger("copy", "after update on users", "insert into notes (body) values (old.name); return null"));
  for (const flags of [{ hide_tables: ["notes"] }, { mask_columns: ["notes.body"] }]) {
    agent = openSession(db.dsn, RULES, { flags });
    await expectOutcomes(["update users set visits = 2"], "privacy_refused");
  }
});

test("a write to a view is judged as one to its table", async () => {
  await db.rows(`create view people (n, address, who, state, most) as select id, email, name, status, cap from users;
    create view renamed as select a as n, b as state, d as who from people p (a, c, d, b) where a in (select user_id from orders);
    create view defaulted as select id, name from users; alter view defaulted alter name set default 'Ada'`);
  await expectOutcomes(
    [
      "update people set state = 'paid' where address = 'SECRET1@example.com' returning *",
      "update renamed set state = 'gone', who = null where n = 2",
      "insert into people (state) values ('x')",
      "delete from renamed where n = 3",
    ],
    "result",
  );
  expect(await db.value("select string_agg(status, ' ' order by id) from users where id < 5")).toBe("paid gone new");
  await expectOutcomes(
    [
      "update people set most = 5",
      "update renamed set who = 'Ada'",
      "update people set state = who",
      "insert into defaulted (id) values (99)",
    ],
    "privacy_refused",
  );
  await db.rows(trigger("copy", "after update on users", "insert into notes (body) values (old.name); return null"));
  await expectOutcomes(["update renamed set state = 'x'"], "privacy_refused");
});

test("a conflict can't tell what a masked flag is", async () => {
  await db.rows("alter table users add vip boolean; create unique index on users (status) where vip");
  agent = openSession(db.dsn, RULES.replace('"users.name"', '"users.name", "users.vip"'));
  await expectOutcomes(["update users set status = 'x'"], "privacy_refused");
});

test("errors name no hidden column and quote no row", async () => {
  await db.rows("alter table users alter ssn set not null");
  await expectOutcomes(["insert into users (status) values ('x')"], "23502");
  await expectOutcomes(["update users set visits = -1"], "23514");
});

test("deferred constraints and triggers quote no value, whenever they run", async () => {
  await db.rows(`alter table orders add unique (card, total) deferrable initially deferred;
    create function tell() returns trigger language plpgsql as $$ begin
      raise notice '%', old.name; if new.status = 'bad' then raise exception '%', old.name; end if; return null; end $$;
    create constraint trigger tell after update on users initially deferred for each row execute function tell()`);
  for (const [sql, outcome] of [
    ["update orders set total = 0", "23505"],
    ["update users set status = 'bad'", "P0001"],
    ["update users set status = 'good'", "result"],
  ]) {
    for (const end of [() => agent.send("commit"), () => agent.write("set constraints all immediate")]) {
      await agent.send("begin", {}, WRITE);
      await expectOutcomes([sql], "result");
      const frame = await end();
      expect([outcomeOf(frame), frame.notices]).toEqual([outcome, undefined]);
      await agent.send("rollback");
    }
    await agent.send("rehearse", { sql }, WRITE);
  }
});

test("changing a column's type tests no guess at a hidden key", async () => {
  await db.rows("alter table notes add session_id int references sessions");
  await expectOutcomes(["alter table notes alter session_id type int using 99"], "privacy_refused");
  agent.said.length = 0;
});

test("a hidden table that can't take a null makes a delete wait for a person", async () => {
  await db.rows("alter table sessions add note_id int default 1 references notes on delete set null");
  await expectOutcomes(["delete from notes where id = 2"], "result");
  await db.rows("alter table sessions alter note_id set not null");
  await expectOutcomes(["delete from notes"], "privacy_refused");
});

test("a hidden table that blocks a delete makes it wait for a person", async () => {
  await db.rows("alter table sessions add note_id int references notes");
  await expectOutcomes(["delete from notes"], "privacy_refused");
  expect(outcomeOf(await agent.apply(await agent.preview("delete from notes")))).toBe("approval_required");
});

describe("existing triggers", () => {
  const UPDATE = "update users set status = 'x' where id = 1";
  const withBody = (when, body) => trigger("under_test", `${when} update on users`, `${body}; return new`);

  test("one that checks a private value and stamps the row asks for an approval, unless the caller gave that value", async () => {
    agent = openSession(db.dsn, LOOKUP_ONLY);
    await db.rows(withBody("before", "if new.email !~ '@' then raise exception 'bad'; end if; new.visits := 1"));
    expect(outcomeOf(await agent.apply(await agent.preview(UPDATE)))).toBe("approval_required");
    await expectOutcomes(["update users set email = 'a@example.com' where id = 1"], "result");
  });

  test("follows rules, transition tables, cascades and compiled triggers", async () => {
    await db.rows(`create rule jot as on update to coupons do also insert into notes (body) values (old.code);
      create function spill() returns trigger language plpgsql as $$ begin insert into notes (body) select g::text from gone g; return null; end $$;
      create trigger spill after delete on orders referencing old table as gone execute function spill();
      alter table users add words tsvector;
      create trigger words before update on users for each row execute function tsvector_update_trigger(words, 'pg_catalog.simple', name)`);
    await expectOutcomes(["update coupons set used = true", "delete from users", UPDATE], "privacy_refused");
  });

  test.each([
    ["n.status", "result"],
    ["n.name", "privacy_refused"],
    ["n::text", "privacy_refused"],
  ])("a transition table's %s is as private as the table's", async (value, outcome) => {
    const body = `insert into notes (body) select ${value} from fresh n; return null`;
    await db.rows(trigger("log", "after update on users referencing new table as fresh", body, { each: "statement" }));
    await expectOutcomes([UPDATE], outcome);
  });

  test("follows an upsert into the triggers of its update", async () => {
    await db.rows(`${withBody("after", "insert into notes values (1) on conflict (id) do update set body = 'x'")};
      ${trigger("fill", "before update on notes", "new.body := (select min(card) from orders); return new")}`);
    await expectOutcomes([UPDATE], "privacy_refused");
  });

  test.each([
    ["unique (token)", "insert into sessions (token) values (new.status)"],
    ["check (user_id > 0)", "update sessions set user_id = user_id - 1"],
  ])("a hidden table's %s gives no verdict", async (constraint, body) => {
    await db.rows(`alter table sessions add ${constraint}; ${withBody("after", body)}`);
    await expectOutcomes([UPDATE], "privacy_refused");
  });

  test("nothing counts the rows that one ran for, or wrote in private", async () => {
    await db.rows(withBody("after", "raise notice '%', old.name"));
    await expectOutcomes([`explain analyze ${UPDATE}`, "select lastval()"], "privacy_refused");
  });

  test("a message is withheld only where a trigger sees private values", async () => {
    await db.rows(withBody("before", "raise exception 'closed for %', new.id"));
    expect(await agent.write(UPDATE)).toMatchObject({ sqlstate: "P0001", message: "closed for 1" });
    await db.rows(trigger("first", "before update on users", "raise exception 'closed for %', new.name"));
    await expectOutcomes([UPDATE], "P0001");
  });

  test("a file can't slip a table of its own under a trigger", async () => {
    await db.rows(withBody("after", "insert into sessions (token) values (old.name)"));
    agent = openSession(db.dsn, RULES.replace('["sessions"]', '["public.sessions"]'));
    const text = `create temp table sessions (token text); ${UPDATE}; table pg_temp.sessions;`;
    expect(outcomeOf(await agent.send("query", { sql_file: [{ text, path: "f.sql" }] }, WRITE))).toBe(
      "privacy_refused",
    );
    agent.said.length = 0;
  });
});

test("a rehearsal leaves hidden tables out", async () => {
  const frame = await agent.send("rehearse", { sql: "delete from users where id = 2" }, WRITE);
  expect(frame.rows_touched.map(({ table }) => table)).toEqual(["public.orders", "public.users"]);
  expect(outcomeOf(await agent.send("rehearse", { sql: "update users set name = 'Ada'" }, WRITE))).toBe(
    "privacy_refused",
  );
});

test("an import tests no guess, and takes no pseudonyms", async () => {
  const load = (text) => agent.send("import", { file: tempFile("users.csv", text), table: "users" }, WRITE);
  for (const text of ["name,status\nAda,x\n", "email,status\nAda,x\n"])
    expect(outcomeOf(await load(text))).toBe("privacy_refused");
  agent = openSession(db.dsn, LOOKUP_ONLY);
  expect(await load("email,status\na@example.com,x\n")).toMatchObject({ code: "import", row_count: 1 });
  const [{ email }] = await agent.read("select email from users where id = 1");
  expect(outcomeOf(await load(`email,status\n${email},x\n`))).toBe("privacy_refused");
  expect(await load("email,visits\nSECRET1@example.com,1\nb@example.com,-1\n")).toMatchObject({
    bad_rows: [{ sqlstate: "23505" }, { sqlstate: "23514" }],
  });
});

test("COPY fills clear columns only", async () => {
  const copy = async (target, text) => {
    const command = `\\copy ${target} from '${tempFile("rows.txt", text)}'`;
    const args = ["--mode", "psql", "--profile", "p", "--permission", "write", "-c", command];
    return outcomeOf((await afpsql(args, { env: agent.env })).frame);
  };
  expect(await copy("users (status)", "copied\n")).toBe("result");
  for (const target of ["users (name)", "users (email)", "users"])
    expect(await copy(target, "Ada\n")).toBe("privacy_refused");
  expect(await db.value("select count(*)::int from users")).toBe(13);
});

test("psql mode keeps its transactions", async () => {
  const psql = (...commands) =>
    afpsql(["--mode", "psql", "--profile", "p", "--permission", "write", ...commands.flatMap((sql) => ["-c", sql])], {
      env: agent.env,
    });
  const { stdout } = await psql(
    "update users set visits = 1 where id = 1 returning *",
    "update users set visits = 2 where id = 1; select 1 / 0",
    ...["begin", "update users set visits = 3 where id = 1", "update users set visits = -1", "commit"],
    ...["begin", "update users set status = 'kept' where id = 1", "commit"],
  );
  expect(stdout).not.toMatch(PRIVATE);
  expect(await db.rows("select visits, status from users where id = 1")).toEqual([{ visits: 1, status: "kept" }]);
});
