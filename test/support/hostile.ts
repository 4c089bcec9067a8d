// Databases on which SQL that leans on the search path or on a default setting goes wrong.
import { beforeAll } from "vitest";
import { useDatabase } from "./database.ts";

/** Each differs from its default, and bears on how a statement is read or a value is printed. */
export const UNUSUAL_SETTINGS = {
  DateStyle: "SQL, DMY",
  IntervalStyle: "sql_standard",
  TimeZone: "Asia/Kolkata",
  timezone_abbreviations: "India",
  extra_float_digits: "-3",
  bytea_output: "escape",
  array_nulls: "off",
  standard_conforming_strings: "off",
  backslash_quote: "off",
  transform_null_equals: "on",
  quote_all_identifiers: "on",
  xmloption: "document",
  xmlbinary: "hex",
  default_text_search_config: "pg_catalog.german",
  default_transaction_isolation: "repeatable read",
};

/** The settings as libpq's `options`, for PGOPTIONS or a connection string. */
export const asOptions = (settings) =>
  Object.entries(settings)
    .map(([name, value]) => `-c ${name}=${value.replaceAll(" ", "\\ ")}`)
    .join(" ");

/** Makes them the database's defaults. Connections that are already open, such as `db.client`, keep their own. */
export async function setDefaults(db, settings) {
  for (const [name, value] of Object.entries(settings)) {
    await db.client.query(`alter database ${db.name} set ${name} = ${name === "search_path" ? value : `'${value}'`}`);
  }
}

// Rows are copied within the catalog, since thousands of CREATE commands would take seconds.
const LOOK_ALIKES = `
  create extension if not exists intarray;
  create schema hostile;
  grant usage on schema hostile to public;

  create temp table functions as select * from pg_proc where pronamespace = 'pg_catalog'::regnamespace;
  update functions set oid = oid::int8 + 2e9::int8, pronamespace = 'hostile'::regnamespace, prokind = 'f', proacl = null,
    prolang = (select oid from pg_language where lanname = 'plpgsql'), prosqlbody = null, probin = null, prosupport = 0,
    proisstrict = false, prosrc = format('begin raise %L; end', 'the look-alike of ' || proname || ' was called');
  insert into pg_proc select * from functions;

  create temp table operators as select * from pg_operator where oprnamespace = 'pg_catalog'::regnamespace;
  update operators set oid = oid::int8 + 2e9::int8, oprnamespace = 'hostile'::regnamespace,
    oprcode = (oprcode::oid::int8 + 2e9::int8)::oid, oprcom = 0, oprnegate = 0, oprrest = 0, oprjoin = 0,
    oprcanmerge = false, oprcanhash = false;
  insert into pg_operator select * from operators;
  drop table functions, operators;

  do $$ declare name text; begin
    for name in select typname from pg_type where typnamespace = 'pg_catalog'::regnamespace and typname !~ '^_' loop
      execute format('create type hostile.%I as (look_alike int)', name);
    end loop;
  end $$`;

/**
 * Adds intarray, and puts a schema ahead of pg_catalog with a look-alike of every built-in function, operator, type and
 * catalog table. Each raises an error when it is used, by a test's statement too: write `pg_catalog.upper(x)` and
 * `operator(pg_catalog.+)` there. Only `=` between two `int`s is left alone, unless `sparesIntEquality` is false.
 */
export async function makeHostile(db, { settings = UNUSUAL_SETTINGS, sparesIntEquality = true } = {}) {
  await db.client.query(LOOK_ALIKES);
  if (sparesIntEquality) await db.client.query("drop operator hostile.= (int, int)");
  await setDefaults(db, { ...settings, search_path: "hostile, public, pg_catalog" });
}

/** As `useDatabase`, and made hostile after `setup`. `db.client` stays an ordinary session. */
export function useHostileDatabase(setup = "", options = {}) {
  const db = useDatabase(setup, options);
  beforeAll(() => makeHostile(db, options));
  return db;
}
