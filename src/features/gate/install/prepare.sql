-- Makes the schemas and the approvers' role, and becomes the gate's owner if it already has one.
do $prepare$
declare
  v_owner name := (select pg_get_userbyid(nspowner) from pg_namespace where nspname = 'agent_gate_internal');
  v_ours boolean := exists (
    select from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where n.nspname = 'agent_gate_internal' and c.relname = 'migrations');
begin
  if exists (select from pg_extension where extname = 'pg_agent_gate') then
    raise sqlstate 'AG000' using constraint = 'extension',
      message = 'the pg_agent_gate extension is installed here, and it uses the same schemas';
  end if;
  if not v_ours and exists (select from pg_namespace where nspname in ('agent_gate', 'agent_gate_internal')) then
    raise sqlstate 'AG000' using constraint = 'schema',
      message = 'a schema agent_gate or agent_gate_internal exists that afpsql did not install';
  end if;
  if not pg_has_role(coalesce(v_owner, current_user), 'member') then
    raise sqlstate 'AG000' using constraint = 'administrator', message = format('the gate here belongs to %I', v_owner);
  end if;

  if to_regrole('agent_gate_approver') is null then
    begin
      create role agent_gate_approver nologin;
    exception when duplicate_object or unique_violation then
      -- An install in another database made it first.
      null;
    end;
  end if;
  if v_ours then
    perform set_config('role', v_owner, true);
  else
    create schema agent_gate_internal;
    create table agent_gate_internal.migrations (
      version integer primary key,
      name text not null,
      applied_at timestamptz not null default now()
    );
  end if;
  if to_regnamespace('agent_gate') is null then
    create schema agent_gate;
  elsif (select pg_get_userbyid(nspowner) from pg_namespace where nspname = 'agent_gate') <> current_user then
    raise sqlstate 'AG000' using constraint = 'schema', message = 'the schema agent_gate belongs to another role';
  end if;
end $prepare$
