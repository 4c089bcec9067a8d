// Databases that imitate hosted providers, as far as their docs and source describe them. docs/hosts.md has the sources.
import { afterAll, beforeAll, inject } from "vitest";
import { connect, dsnWith, uniqueName, useDatabase } from "../support/database.ts";

/** The server finds a built-in function by its OID, so the one that fails has to be a new one of the same name. */
export const failing = (name, sqlstate, message) => `
  do $do$
  declare
    f record;
  begin
    for f in select oid, pg_get_function_arguments(oid) as arguments, pg_get_function_result(oid) as result
             from pg_proc where proname = '${name}' loop
      execute format('alter function %s rename to original_${name}', f.oid::regprocedure);
      execute format($f$create function pg_catalog.${name}(%s) returns %s language plpgsql
        as $$ begin raise sqlstate '${sqlstate}' using message = '${message}'; end $$ $f$, f.arguments, f.result);
    end loop;
  end $do$;`;

const APPLICATION = `
  create table customers (id serial primary key, name text not null, score float4);
  create table orders (
    id bigint generated always as identity primary key, customer_id int references customers on delete cascade, note text);
  insert into customers (name, score) values ('Ada', 1234567.9), ('Bo', 2);
  insert into orders (customer_id) values (1), (1), (2);`;

/** Each gives the SQL that its superuser has run, and the SQL that its customer then runs. Roles get unique names. */
export const PROVIDERS = {
  supabase: (database, role) => ({
    provider: `
      create role ${role("owner")} login createdb createrole replication bypassrls
        in role pg_monitor, pg_read_all_data, pg_signal_backend;
      create role ${role("anon")} role ${role("owner")};
      create role ${role("authenticated")} role ${role("owner")};
      create role ${role("service_role")} bypassrls role ${role("owner")};
      alter database ${database} set extra_float_digits = 0;
      alter role ${role("owner")} set search_path = "$user", public, extensions;
      ${["tables", "functions", "sequences"]
        .map(
          (kind) => `alter default privileges for role ${role("owner")} in schema public
            grant all on ${kind} to ${role("anon")}, ${role("authenticated")}, ${role("service_role")};`,
        )
        .join("\n")}

      create schema extensions;
      grant all on schema extensions to ${role("owner")};
      create extension pgcrypto schema extensions;
      create function extensions.reload_api() returns event_trigger language plpgsql
        as $$ begin notify pgrst, 'reload schema'; end $$;
      create event trigger reload_api on ddl_command_end execute function extensions.reload_api();
      create publication supabase_realtime;

      create schema auth;
      grant usage on schema auth to ${role("owner")}, ${role("authenticated")};
      create function auth.uid() returns uuid stable
        return nullif(current_setting('request.jwt.claim.sub', true), '')::uuid;
      create schema pgbouncer;
      create function pgbouncer.get_auth(text) returns text security definer return null;
      revoke all on function pgbouncer.get_auth from public;

      -- pg_cron grants to PUBLIC in a schema that PUBLIC can't use.
      create schema cron;
      grant usage on schema cron to ${role("owner")} with grant option;
      create table cron.job_run_details (runid bigserial primary key, username text);
      alter table cron.job_run_details enable row level security;
      create policy own on cron.job_run_details using (username = current_user);
      grant select, delete on cron.job_run_details to public;
      grant select on cron.job_run_details_runid_seq to public;

      -- pg_net opens its schema, tables and sequences to PUBLIC, and the owner can't revoke that.
      create schema net;
      create unlogged table net.http_request_queue (id bigserial, url text);
      create unlogged table net._http_response (id bigint, content text);
      grant usage on schema net to public;
      grant all on all tables in schema net to public;
      grant all on all sequences in schema net to public;`,
    customer: `${APPLICATION}
      alter table customers enable row level security;
      alter table orders enable row level security;
      create policy signed_in on customers to ${role("authenticated")} using (auth.uid() is not null);
      create policy signed_in on orders to ${role("authenticated")} using (auth.uid() is not null);`,
  }),

  rds: (_, role) => ({
    provider: `
      create role ${role("rds_superuser")} in role pg_monitor, pg_signal_backend;
      create role ${role("owner")} login createdb createrole in role ${role("rds_superuser")};`,
    customer: APPLICATION,
  }),

  aurora(database, role) {
    const { provider, customer } = PROVIDERS.rds(database, role);
    const unsupported = [
      ...["pg_last_wal_receive_lsn", "pg_last_wal_replay_lsn", "pg_last_xact_replay_timestamp"],
      "pg_is_wal_replay_paused",
    ].map((name) => failing(name, "0A000", `Function ${name}() is currently not supported for Aurora`));
    const needsLogical = failing("pg_current_wal_lsn", "55000", "wal_level must be set to logical");
    return { provider: [provider, ...unsupported, needsLogical].join("\n"), customer };
  },
};

/** A database of that provider. `ownerDsn` is the most powerful login that its customer has. */
export function useProvider(name) {
  const prefix = uniqueName(name);
  afterAll(async () => {
    const admin = await connect(inject("dsn"));
    const { rows } = await admin.query("select oid::regrole as role from pg_roles where strpos(rolname, $1) > 0", [
      prefix,
    ]);
    for (const { role } of rows) await admin.query(`drop role ${role}`);
    await admin.end();
  });
  const db = useDatabase();
  db.role = (role) => `${prefix}_${role}`;
  db.dsnOf = (role) => dsnWith(db.dsn, { username: db.role(role) });
  db.ownerDsn = db.dsnOf("owner");
  beforeAll(async () => {
    const { provider, customer } = PROVIDERS[name](db.name, db.role);
    await db.client.query(`${provider}
      alter database ${db.name} owner to ${db.role("owner")};
      alter schema public owner to ${db.role("owner")};
      revoke create on schema public from public`);
    const owner = await connect(db.ownerDsn);
    await owner.query(customer);
    await owner.end();
  });
  return db;
}
