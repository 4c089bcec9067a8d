// Extensions that act outside are stood in for by functions that are added to a small one.
import { expect, test } from "vitest";
import { whyUnsafe } from "../../src/sql/builtins.ts";
import { HARMLESS, isListed } from "../../src/sql/extensions.ts";
import { profileEnv } from "../gate/support.ts";
import { afpsql, openPipe } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { LOOK_ALIKE_EXTENSIONS } from "./reach-fixture.ts";

const db = useDatabase(`
  do $$ declare each text; begin
    for each in select name from pg_available_extensions where name = any ('{
      adminpack, amcheck, citext, cube, dblink, earthdistance, file_fdw, fuzzystrmatch, hstore, intagg, intarray, isn, lo, ltree,
      old_snapshot, pageinspect, pg_buffercache, pg_freespacemap, pg_logicalinspect, pg_prewarm, pg_stat_statements, pg_surgery,
      pg_trgm, pg_visibility, pg_walinspect, pgcrypto, pgrowlocks, pgstattuple, postgres_fdw, sslinfo, tablefunc, unaccent,
      uuid-ossp, xml2}')
    loop execute format('create extension if not exists %I cascade', each); end loop;
  end $$;
  create table t (id int primary key, name citext);
  insert into t values (1, 'a');
  create view pivot as select * from crosstab('select id, 1, id from t') as (id int, one int);
  create view remote as select * from dblink('host=/no/such/folder', 'select 1') as (n int);
  ${LOOK_ALIKE_EXTENSIONS}`);

const outcomesOf = async (pipe, statements) =>
  (await Promise.all(statements.map((sql) => pipe.query(sql)))).map(
    (frame) => frame.error ?? frame.message ?? frame.code,
  );

test("contrib's harmless functions run", async () => {
  const statements = [
    "select gen_salt('bf'), gen_random_bytes(1), uuid_generate_v4(), pgp_sym_encrypt('a', 'b'), digest('a', 'md5')",
    "select similarity(name, 'a'), unaccent(name), levenshtein(name, 'b'), replace(name, 'a', 'b'), name = 'A' from t",
    "select max(name), hstore('a', 'b') -> 'a', 'a.b'::ltree <@ 'a', sort(array[2, 1]) & '{1}' from t",
    "select earth_distance(ll_to_earth(1, 2), ll_to_earth(3, 4)), normal_rand(1, 0, 1), ssl_is_used()",
    "select pgstattuple('t'), pg_freespace('t'), page_header(get_raw_page('t', 0)), bt_index_check('t_pkey')",
    "select count(*) from pg_buffercache, pg_visibility('t')",
    "table pivot",
  ];
  expect(await outcomesOf(openPipe(["--dsn-secret", db.dsn]), statements)).toEqual(statements.map(() => "result"));
});

/** They use another connection, change what outlives a rollback, block writes, or read files. */
const REFUSED =
  /^(dblink_(cancel_query|close|disconnect|error_message|fetch|get_notify|get_result|is_busy)|postgres_fdw_disconnect(_all)?|isn_weak|bt_index_parent_check|xslt_process)$/;

test("every volatile function of this server's contrib has been judged", async () => {
  const volatile = await db.rows(`
    select distinct extname as extension, proname as name from pg_proc p
      join pg_depend d on (classid, objid, deptype) = ('pg_proc'::regclass, p.oid, 'e') join pg_extension e on e.oid = refobjid
    where provolatile = 'v' and pronamespace <> 'outside'::regnamespace and not 'internal'::regtype = any (proargtypes)
      and prorettype::regtype::text !~ 'trigger|handler' and proname !~ 'validator'`);
  expect(volatile.length).toBeGreaterThan(80);
  const isJudged = (each) => isListed(HARMLESS, each) !== Boolean(whyUnsafe(each.name, 1) || REFUSED.test(each.name));
  expect(volatile.filter((each) => !isJudged(each))).toEqual([]);
});

const ACTING = [
  "select outside.send_mail('a')",
  "table outside.mailer",
  "select outside.looks_pure()",
  "select outside.embedding('a')",
];

test("any other volatile function of an extension is refused, and so is one that is known to act outside", async () => {
  expect(
    await outcomesOf(openPipe(["--dsn-secret", db.dsn]), [...ACTING, "table remote", "select outside.pure()"]),
  ).toEqual([
    expect.stringContaining("outside.send_mail() is a volatile function of the extension mailer"),
    expect.stringContaining("view outside.mailer → outside.send_mail(), which is a volatile function"),
    expect.stringContaining("outside.looks_pure() → outside.send_mail()"),
    expect.stringContaining("outside.embedding() acts outside the database"),
    expect.stringContaining("view public.remote → public.dblink(), which runs SQL that is given as text"),
    "result",
  ]);
});

const trusting = (...names) => ({ env: profileEnv(db.dsn, `trusted_functions = ${JSON.stringify(names)}`) });

test("a profile names functions as trusted", async () => {
  const pipe = openPipe(["--profile", "p"], trusting("send_mail", "outside.embed*", "public.crosstab", "other.dblink"));
  const runs = [...ACTING, "select * from crosstab('select 1, 1, 1') as (a int, b int)"];
  expect(await outcomesOf(pipe, runs)).toEqual(runs.map(() => "result"));
  expect((await pipe.query("select dblink_exec('host=/no/such/folder', '')")).error_code).toBe("write_refused");
  expect((await pipe.query("table remote")).error_code).toBe("write_refused");
});

test("a built-in can't be trusted", async () => {
  const pipe = openPipe(["--profile", "p"], trusting("*", "pg_advisory_lock"));
  for (const call of [
    "pg_advisory_lock(1)",
    "query_to_xml('select 1', true, true, '')",
    "set_config('a' || '.b', '', true)",
  ]) {
    expect((await pipe.query(`select ${call}`)).error_code).toBe("write_refused");
  }
});

test("a preview follows the same rule", async () => {
  const preview = ["preview", "--profile", "p", "--sql", "update t set name = outside.send_mail(name)"];
  expect((await afpsql(preview, trusting())).frame.error_code).toBe("write_refused");
  expect((await afpsql(preview, trusting("outside.send_mail"))).frame.code).toBe("proposal");
  const locking = preview.with(-1, "update t set name = pg_advisory_lock(1)::text");
  expect((await afpsql(locking, trusting("*"))).frame.error_code).toBe("write_refused");
});
