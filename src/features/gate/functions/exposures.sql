-- Finding the ways in which a login could write without the gate.

-- Only a finding with an object can be named as trusted.
create type finding as (check_name text, reason text, object text);

-- What a role owns in this database, but for what any login can make and no other session can be made to run.
create function owned_by(p_role oid) returns setof pg_shdepend language plpgsql stable as $$
begin
  return query
  select d.* from pg_shdepend d
  where d.refclassid = 'pg_authid'::regclass and d.refobjid = p_role and d.deptype = 'o'
    and d.dbid = (select oid from pg_database where datname = current_database())
    and d.classid not in ('pg_largeobject'::regclass, 'pg_default_acl'::regclass)
    and coalesce((pg_identify_object(d.classid, d.objid, 0)).schema, '') !~ '^pg_temp';
end $$;

-- The role itself, and every role that it inherits from or can become.
create function reachable_roles(p_role oid) returns setof pg_roles language sql stable
begin atomic
  select * from pg_roles where oid = p_role
    or pg_has_role(p_role, oid, 'member') and not (select rolsuper from pg_roles where oid = p_role);
end;

-- The subject of a sentence about p_reached, which is p_role or a role that it can reach.
create function who(p_role oid, p_reached oid) returns text stable
return case p_reached when p_role then p_role::regrole::text
            else format('%s is a member of %s, which', p_role::regrole, p_reached::regrole) end;

-- Powers that neither a login nor an executor may have.
create function undue_powers(p_role oid) returns setof finding language plpgsql stable as $$
begin
  return query
  select case when r.oid <> p_role then 'membership' when r.rolsuper then 'superuser' else 'attribute' end,
         format('%s %s', who(p_role, r.oid), power), null
  from reachable_roles(p_role) r, lateral (select case
    when r.rolsuper then 'is a superuser'
    when r.rolcreaterole then 'has CREATEROLE'
    when r.rolreplication then 'has REPLICATION'
    when r.rolname in ('pg_write_all_data', 'pg_write_server_files', 'pg_read_server_files',
      'pg_execute_server_program')
      then 'reaches past every grant'
    when r.rolname in ('rds_superuser', 'rds_replication', 'neon_superuser', 'cloudsqlsuperuser', 'alloydbsuperuser',
      'azure_pg_admin', 'supabase_privileged_role')
      then 'has the provider''s administrative powers'
    when r.rolname = 'agent_gate_approver' or r.oid in (select role from approvers where not as_member) then 'approves proposals'
    when r.oid <> p_role and r.oid in (select executor from agents) then 'is an agent''s executor'
    when exists (select from pg_class c
      where c.relnamespace = 'agent_gate_internal'::regnamespace and c.relkind in ('r', 'v')
                 and (has_any_column_privilege(r.oid, c.oid, 'select, insert, update')
                      or has_table_privilege(r.oid, c.oid, 'delete, truncate, trigger')))
      then 'has privileges on the gate''s own tables'
  end) p (power)
  where power is not null;
end $$;

-- A superuser has every privilege, and to list them says no more.
create function doors_open_to(p_login oid) returns setof door language sql stable
begin atomic
  select d.* from (select array_agg(oid) as roles from reachable_roles(p_login) having not bool_or(rolsuper)) r,
    doors_of(r.roles) d;
end;

create function door_finding(p_login oid, p_door door) returns finding stable
return row((p_door).check_name, format('%s can %s%s', p_login::regrole, (p_door).ability, case (p_door).is_trusted
  when true then '; it is trusted' when false then '; it has changed since it was trusted' end), (p_door).object)::finding;

create function login_exposures(p_login oid) returns setof finding language plpgsql stable as $$
begin
  return query select * from undue_powers(p_login);
  if exists (select from reachable_roles(p_login) where rolsuper) then return; end if;

  return query
  select case r.oid when p_login then 'owner' else 'membership' end,
         format('%s owns %s', who(p_login, r.oid), name), null
  from reachable_roles(p_login) r, lateral (
    select 'this database' from pg_database where datname = current_database() and datdba = r.oid
    union all
    (select pg_describe_object(classid, objid, 0) from owned_by(r.oid) limit 20)) o (name);

  return query
  select 'grants', format('%s can call %s, which is not for agents', p_login::regrole, p.oid::regprocedure), null
  from pg_proc p
  where p.prosecdef and is_gate_schema(p.pronamespace) and p.proname <> all (agent_functions())
    and can_execute(array(select oid from reachable_roles(p_login)), p.oid)
  order by 2;

  return query
  select (door_finding(p_login, d)).* from doors_open_to(p_login) d
  where d.is_trusted is not true order by d.object collate "C" limit 200;
end $$;

-- What a login may do without the gate, and that is no finding.
create function login_warnings(p_login oid) returns setof finding language plpgsql stable as $$
begin
  return query
  select (door_finding(p_login, d)).* from doors_open_to(p_login) d where d.is_trusted
  union
  select 'sequence', format('%s can draw values from %s', p_login::regrole, seqrelid::regclass), null
  from reachable_roles(p_login) r, pg_sequence where has_sequence_privilege(r.oid, seqrelid, 'usage')
  union
  select 'row_security', format('%s can read %s itself, where its own settings count', p_login::regrole, c.oid::regclass), null
  from pg_class c
  where c.relrowsecurity and exists (select from fixed_settings join agents on id = agent_id where login = p_login)
    and can_use(array(select oid from reachable_roles(p_login)), c.tableoid, c.oid)
  order by 1, 2 limit 50;
end $$;

create function has_its_roles(p_agent agents) returns boolean stable
return (select count(*) = 2 from pg_roles where oid in ((p_agent).login, (p_agent).executor));

create function agent_exposures(p_agent agents) returns setof finding language plpgsql stable as $$
begin
  if not has_its_roles(p_agent) then
    return next row('registered', 'the agent''s login or executor was dropped; unregister it', null)::finding;
    return;
  end if;
  return query select * from login_exposures(p_agent.login);
  return query
  select 'executor', reason, null from (
    select reason from undue_powers(p_agent.executor)
    union all
    select format('%s can log in', p_agent.executor) from pg_roles where oid = p_agent.executor and rolcanlogin
    union all
    select format('%s can become %s', member::regrole, p_agent.executor) from pg_auth_members
    where roleid = p_agent.executor and not pg_has_role(member, current_user, 'member')
    union all
    select format('%s doesn''t own its runner, or the login can''t call the gate; run afpsql gate install',
      p_agent.executor)
    where not exists (select from pg_proc where pronamespace = 'agent_gate_internal'::regnamespace
                      and proname = runner_name(p_agent) and proowner = p_agent.executor and prosecdef)
       or not has_schema_privilege(p_agent.executor, 'agent_gate_internal', 'usage')
       or not has_function_privilege(p_agent.login, 'act'::regproc, 'execute')
  ) e;
end $$;

create function finding_json(p_finding finding) returns jsonb stable
return jsonb_strip_nulls(jsonb_build_object(
  'check', (p_finding).check_name, 'reason', (p_finding).reason, 'object', (p_finding).object));

create or replace function agent_gate.status() returns jsonb
language plpgsql security definer set search_path from current set jit = off as $$
declare
  v_findings jsonb[];
begin
  perform check_administrator();
  v_findings := array(
    select finding_json(f) || jsonb_build_object('agent', a.name) from agents a, agent_exposures(a) f
    union all
    select finding_json(row('track_counts', 'track_counts is off, so the gate refuses every proposal', null))
    where not current_setting('track_counts')::boolean
    union all
    select finding_json(row('record', format('%s is no longer append-only', t), null))
    from unnest('{record,proposals}'::regclass[]) t
    where not exists (select from pg_trigger where tgrelid = t and tgname = 'append_only' and tgenabled = 'A'));
  return jsonb_build_object(
    'installed', true, 'version', (select max(version) from migrations), 'owner', current_user,
    'ok', cardinality(v_findings) = 0, 'findings', v_findings,
    'warnings', array(select finding_json(w) || jsonb_build_object('agent', a.name)
      from agents a, login_warnings(a.login) w),
    'trusted', trusted_json(), 'approvers', approver_names(),
    'agents', array(select registration_of(a) from agents a order by name));
end $$;
