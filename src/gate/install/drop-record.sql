do $drop$
begin
  drop view audit;
  execute (
    select 'drop table ' || string_agg(oid::regclass::text, ', ') from pg_class
    where relnamespace = 'agent_gate_internal'::regnamespace and relkind = 'r');
  drop function append_only();
  drop schema agent_gate_internal;
end $drop$
