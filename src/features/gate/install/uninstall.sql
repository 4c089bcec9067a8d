-- Removes every agent, named approver and trust, and the gate's code. Nothing cascades: an object of someone else's
-- that rests on the gate stops the uninstall.
do $uninstall$
begin
  if to_regprocedure('agent_gate.unregister_agent(text)') is not null then
    perform agent_gate.unregister_agent(name) from agent_gate_internal.agents;
    perform agent_gate.unbind_assertion(name) from agent_gate_internal.assertions;
    if to_regprocedure('agent_gate.add_approver(text)') is not null then
      perform remember_approvers();
      perform disconnect_approver(role) from approvers where not as_member;
      delete from approvers where not as_member;
      delete from trusted;
    end if;
    execute (
      select 'drop function ' || string_agg(oid::regprocedure::text, ', ') from pg_proc
      where pronamespace in ('agent_gate'::regnamespace, 'agent_gate_internal'::regnamespace)
        and proname not in ('append_only', 'check_auditor'));
    execute (
      select 'drop type ' || string_agg(reltype::regtype::text, ', ') from pg_class
      where relnamespace = 'agent_gate_internal'::regnamespace and relkind = 'c');
    drop schema agent_gate;
    delete from agent_gate_internal.migrations where version between 2 and 17;
  end if;
end $uninstall$
