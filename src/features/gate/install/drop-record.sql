do $drop$
begin
  drop view if exists audit, approving_roles, other_gates;
  execute (
    select 'drop table ' || string_agg(oid::regclass::text, ', ') from pg_class
    where relnamespace = 'agent_gate_internal'::regnamespace and relkind = 'r');
  drop function if exists append_only(), check_auditor();
  drop schema agent_gate_internal;
end $drop$
