// The statements that install and remove the gate. Each list runs in one transaction.
import { FUNCTIONS } from "./functions/index.ts";
import dropFunctions from "./install/drop-functions.sql?raw";
import dropRecord from "./install/drop-record.sql?raw";
import prepare from "./install/prepare.sql?raw";
import uninstall from "./install/uninstall.sql?raw";
import { MIGRATIONS, type Migration } from "./migrations/index.ts";
import { FUNCTIONS_DIGEST, GATE_VERSION } from "./version.ts";

/** The gate's functions keep this search_path (pg_catalog comes first unnamed), and the lock makes two installs take turns. */
const PREAMBLE = [
  "set local search_path = agent_gate_internal, pg_temp",
  "set local standard_conforming_strings = on",
  "set local array_nulls = on",
  "set local transform_null_equals = off",
  "select pg_advisory_xact_lock(hashtext('agent_gate install'))",
];

const REFUSE_NEWER = `do $$ begin
  if exists (select from migrations where version > ${GATE_VERSION}) then
    raise sqlstate 'AG000' using constraint = 'version', message = 'a newer afpsql installed the gate here';
  end if;
end $$`;

/** An older afpsql may use a newer gate, so that a fleet can be upgraded in any order after its gate. */
const CHECK_VERSION = `create or replace function agent_gate.check_version(version integer, digest text) returns void
language plpgsql immutable set search_path from current as $$
begin
  if version > ${GATE_VERSION} or version = ${GATE_VERSION} and digest <> '${FUNCTIONS_DIGEST}' then
    raise sqlstate 'AG000' using constraint = 'outdated', message = case version
      when ${GATE_VERSION} then 'the gate''s functions are not those of this afpsql'
      else 'the gate here is older than this afpsql' end;
  end if;
end $$`;

function unlessApplied({ version, name, sql }: Migration): string {
  return `do $migration$ begin
insert into migrations (version, name) values (${version}, '${name}') on conflict do nothing;
if found then execute $body$
${sql}$body$; end if;
end $migration$`;
}

/** Current functions stay, so that installing again disturbs no call in progress. */
function unlessCurrent(statements: readonly string[]): string {
  return `do $install$ begin
if not exists (
  select from pg_proc where pronamespace = 'agent_gate'::regnamespace and proname = 'check_version'
    and prosrc like '%version = ${GATE_VERSION} and digest <> ''${FUNCTIONS_DIGEST}''%')
then
${statements.map((sql) => `execute $body$\n${sql}$body$;`).join("\n")}
end if;
end $install$`;
}

export function installStatements(): string[] {
  return [
    ...PREAMBLE,
    prepare.trim(),
    REFUSE_NEWER,
    // First, since a function can rest on a table that a migration alters.
    unlessCurrent([`do $drop$\n${dropFunctions}$drop$`]),
    ...MIGRATIONS.map(unlessApplied),
    unlessCurrent([...FUNCTIONS, CHECK_VERSION]),
    "select seal()",
  ];
}

/** The install as a file for psql. */
export function installScript(): string {
  return ["begin", ...installStatements(), "commit"].map((statement) => `${statement};\n`).join("\n");
}

export function uninstallStatements(dropsRecord: boolean): string[] {
  return [
    ...PREAMBLE,
    "lock table agent_gate_internal.migrations",
    REFUSE_NEWER,
    uninstall,
    ...(dropsRecord ? [dropRecord] : []),
  ];
}
