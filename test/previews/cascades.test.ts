import { expect, test } from "vitest";
import { failure, reachOf, usePreviews, warningsOf } from "./oracle.ts";

const shop = usePreviews();

const PROJECTS = `
  create table project (id int primary key, name text);
  create table issue (id int primary key, project_id int references project on delete cascade on update cascade);
  create table note (id int primary key, project_id int references project on delete cascade on update set null,
    issue_id int references issue on delete cascade);
  create table watcher (issue_id int references issue on delete set null, project_id int default 3 references project on delete set default on update cascade);
  insert into project select g, 'p' || g from generate_series(1, 3) g;
  insert into issue select g, 1 + g % 3 from generate_series(1, 9) g;
  insert into note select g, 1 + g % 2, 1 + g % 9 from generate_series(1, 18) g;
  insert into watcher values (3, 1), (3, 1), (3, 2), (1, 3);`;

test("a diamond counts each row once", async () => {
  await shop.load(PROJECTS);
  const frame = await shop.agrees("delete from project where id = 1");
  expect(reachOf(frame)).toEqual(["issue cascade 3", "note cascade 12", "watcher set null 3"]);
});

test("ON UPDATE actions, and a default that is itself gone", async () => {
  await shop.load(PROJECTS);
  const frame = await shop.agrees("update project set id = 10 where id = 1");
  expect(reachOf(frame)).toEqual(["issue cascade 3", "note set null 9", "watcher cascade 2"]);
  expect(reachOf(await shop.agrees("update project set id = id, name = 'same key'"))).toEqual([]);
  await shop.agrees("update issue set id = 20 where id = 3");
  expect(await shop.preview("delete from project where id = 3")).toMatchObject({ sqlstate: "23503", table: "watcher" });
});

test("keys that make way for each other, and their children, go back in the opposite order", async () => {
  await shop.load(`${PROJECTS} drop table note`);
  expect(warningsOf(await shop.agrees("update project set id = id - 1"))).toEqual(["row_order"]);
});

test("children that followed a key to null are put back by the undo itself", async () => {
  await shop.load(`
    create table account (id int primary key, email text unique);
    create table login (id int primary key, email text unique references account (email) on update cascade);
    create table visit (id int primary key, email text references login (email) on update cascade);
    insert into account values (1, 'a'), (2, 'b');
    insert into login table account;
    insert into visit table account`);
  await shop.agrees("update account set email = null");
  await shop.agrees("update account set email = nullif(upper(email), 'A')");
});

test("a self-referencing key is followed to any depth", async () => {
  await shop.load(`
    create table staff (id int primary key, boss int references staff on delete cascade on update cascade);
    insert into staff select g, greatest(g - 1, 1) from generate_series(1, 12) g`);
  expect(reachOf(await shop.agrees("delete from staff where id in (3, 5)"))).toEqual(["staff cascade 8"]);
  expect(reachOf(await shop.agrees("update staff set id = 100 where id = 1"))).toEqual(["staff cascade 1"]);
  await shop.agreesOnAll([
    "update staff set id = id + 100",
    "update staff set id = id + 100, boss = boss + 100",
    "delete from staff",
  ]);
  expect(await shop.preview("update staff set id = id - 1, boss = boss - 1")).toMatchObject(
    failure("unsupported_statement"),
  );
});

test("cyclic keys", async () => {
  await shop.load(`
    create table a (id int primary key, b_id int);
    create table b (id int primary key, a_id int references a on delete cascade);
    insert into a values (1, 2), (2, 1), (3, null);
    insert into b values (1, 1), (2, 2), (3, 3);
    alter table a add foreign key (b_id) references b on delete cascade`);
  expect(reachOf(await shop.agrees("delete from a where id = 1"))).toEqual(["a cascade 1", "b cascade 2"]);
});

test("composite keys, through which one column cascades along two paths", async () => {
  await shop.load(`
    create table tenant (id text primary key);
    create table board (tenant text references tenant on update cascade on delete cascade, id int, primary key (tenant, id));
    create table member (tenant varchar(4) references tenant on update cascade on delete cascade, id int, primary key (id, tenant));
    create table card (id int primary key, tenant text, board int, member int,
      foreign key (tenant, board) references board on update cascade on delete cascade deferrable initially deferred,
      foreign key (member, tenant) references member on update cascade on delete cascade deferrable initially deferred);
    insert into tenant values ('a'), ('b');
    insert into board values ('a', 1), ('a', 2), ('b', 1);
    insert into member values ('a', 1), ('b', 2);
    insert into card values (1, 'a', 1, 1), (2, 'a', 2, null), (3, 'b', 1, 2)`);
  expect(reachOf(await shop.agrees("update tenant set id = 'z' where id = 'a'"))).toEqual([
    "board cascade 2",
    "card cascade 2",
    "member cascade 1",
  ]);
  expect(reachOf(await shop.agrees("delete from board where (tenant, id) = ('a', 1)"))).toEqual(["card cascade 1"]);
  await shop.agreesOnAll([
    "update tenant set id = 'too long' where id = 'a'",
    "update board set id = id + 5",
    "delete from tenant",
  ]);
});

test("what blocks a delete, near or far", async () => {
  await shop.load(`${PROJECTS}
    create table bill (id int primary key, issue_id int references issue on delete restrict);
    create table pin (note_id int not null references note on delete set null);
    create table tag (name text primary key);
    create table tagged (name text references tag);
    create table chain (id int primary key, next int references chain on delete restrict);
    insert into bill values (1, 3);
    insert into pin values (1);
    insert into tag values ('b'), ('a');
    insert into tagged values ('b');
    insert into chain values (1, 2), (2, null)`);
  await shop.agreesOnAll([
    "delete from project where id = 1",
    "delete from note",
    "with b as (delete from bill) delete from issue where id = 3",
    "update tag set name = chr(ascii(name) + 1)",
    "update tag set name = name || '!'",
    "delete from chain",
    "delete from chain where id = 2",
  ]);
});

test("a blocker that another cascade removes", async () => {
  const schema = (key) => `
    create table root (id int primary key);
    create table middle (id int primary key, root_id int references root on delete cascade);
    create table leaf (middle_id int references middle on delete cascade, root_id int references root ${key});
    insert into root values (1); insert into middle values (1, 1); insert into leaf values (1, 1)`;
  await shop.load(schema(""));
  expect(await shop.agrees("delete from root")).toMatchObject({ sqlstate: "23503", table: "leaf" });
  await shop.load(schema("deferrable initially deferred"));
  expect(warningsOf(await shop.agrees("delete from root"))).toEqual([]);
});

test("two keys whose order would decide a row's fate are refused", async () => {
  await shop.load(`
    create table folder (tenant int, id int, primary key (tenant, id));
    create table file (tenant int, home int, copy int, foreign key (tenant, home) references folder on delete cascade,
      foreign key (tenant, copy) references folder on delete set null);
    insert into folder values (1, 1), (1, 2); insert into file values (1, 1, 2)`);
  expect(await shop.preview("delete from folder")).toMatchObject(failure("unsupported_statement"));
  await shop.agreesOnAll(["delete from folder where id = 1", "delete from folder where id = 2"]);
});

test("a key whose triggers are disabled on one side doesn't act there", async () => {
  await shop.load(`${PROJECTS} alter table project disable trigger all`);
  await shop.agrees("update issue set project_id = 9");
  expect(reachOf(await shop.agrees("delete from project where id = 1"))).toEqual([]);
});

test("keys from and to partitioned tables", async () => {
  await shop.load(`
    create table owner (id int primary key);
    create table event (id int primary key, owner_id int references owner on delete cascade) partition by range (id);
    create table event_1 partition of event for values from (0) to (10);
    create table event_2 partition of event default;
    create table reply (event_id int references event on delete cascade on update cascade, n int) partition by hash (event_id);
    create table reply_0 partition of reply for values with (modulus 2, remainder 0);
    create table reply_1 partition of reply for values with (modulus 2, remainder 1);
    insert into owner values (1), (2);
    insert into event values (1, 1), (2, 2), (11, 1);
    insert into reply values (1, 1), (2, 2), (11, 3), (11, 4)`);
  expect(reachOf(await shop.agrees("delete from owner where id = 1"))).toEqual(["event cascade 2", "reply cascade 3"]);
  await shop.agreesOnAll(["delete from event_1", "update event set id = id + 2"]);
  const moving = "update event set id = 12 where id = 1";
  if (shop.db.major >= 15) await shop.agrees(moving);
  else expect(await shop.preview(moving)).toMatchObject(failure("unsupported_statement"));
});

test("SET NULL of some of a key's columns", async () => {
  const clears = shop.db.major >= 15 ? "(id)" : "";
  await shop.load(`
    create table parent (tenant int, id int, primary key (tenant, id));
    create table child (tenant int, id int, foreign key (tenant, id) references parent on delete set null ${clears});
    insert into parent values (1, 1); insert into child values (1, 1)`);
  expect(reachOf(await shop.agrees("delete from parent"))).toEqual(["child set null 1"]);
});
