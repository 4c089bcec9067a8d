-- Drops the gate's functions and types. One that a user's view rests on is emptied instead, for the install to fill.
declare
  v_function oid;
  v_doomed text;
begin
  for v_function in select oid from pg_proc where pronamespace = 'agent_gate'::regnamespace loop
    begin
      execute format('drop function %s', v_function::regprocedure);
    exception when dependent_objects_still_exist then
      execute format('create or replace function agent_gate.%I(%s) returns %s return null::%3$s',
                     (select proname from pg_proc where oid = v_function), pg_get_function_arguments(v_function),
                     pg_get_function_result(v_function));
    end;
  end loop;

  select string_agg(oid::regprocedure::text, ', ') into v_doomed from pg_proc
  where pronamespace = 'agent_gate_internal'::regnamespace and proname not in ('append_only', 'check_auditor');
  if v_doomed is not null then execute 'drop function ' || v_doomed; end if;
  select string_agg(reltype::regtype::text, ', ') into v_doomed from pg_class
  where relnamespace = 'agent_gate_internal'::regnamespace and relkind = 'c';
  if v_doomed is not null then execute 'drop type ' || v_doomed; end if;
end
