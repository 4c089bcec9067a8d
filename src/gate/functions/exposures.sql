-- Finding the ways in which a login could write without the gate.

create type finding as (check_name text, reason text);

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
         format('%s %s', who(p_role, r.oid), power)
  from reachable_roles(p_role) r, lateral (select case
    when r.rolsuper then 'is a superuser'
    when r.rolcreaterole then 'has CREATEROLE'
    when r.rolreplication then 'has REPLICATION'
    when r.rolname in ('pg_write_all_data', 'pg_write_server_files', 'pg_read_server_files',
      'pg_execute_server_program')
      then 'reaches past every grant'
    when r.rolname = 'agent_gate_approver' then 'approves proposals'
    when r.oid <> p_role and r.oid in (select executor from agents) then 'is an agent''s executor'
    when exists (select from pg_class c
      where c.relnamespace = 'agent_gate_internal'::regnamespace and c.relkind in ('r', 'v')
                 and (has_any_column_privilege(r.oid, c.oid, 'select, insert, update')
                      or has_table_privilege(r.oid, c.oid, 'delete, truncate, trigger')))
      then 'has privileges on the gate''s own tables'
  end) p (power)
  where power is not null;
end $$;

create function write_grants(p_role oid) returns setof text language plpgsql stable as $$
begin
  return query
  select format('%s on %s', upper(privilege), c.oid::regclass)
  from pg_class c, unnest('{insert,update,delete,truncate,trigger}'::text[]) privilege
  where c.relkind in ('r', 'p', 'v', 'f', 'S') and c.relpersistence <> 't' and c.oid <> 'pg_settings'::regclass
    and case when privilege in ('insert', 'update') then has_any_column_privilege(p_role, c.oid, privilege)
             else has_table_privilege(p_role, c.oid, privilege) end
  union all
  select format('CREATE on schema %I', nspname) from pg_namespace
  where nspname !~ '^pg_(toast_)?temp' and has_schema_privilege(p_role, oid, 'create')
  union all
  select format('CREATE on database %I', current_database())
  where has_database_privilege(p_role, current_database(), 'create')
  union all
  select format('UPDATE on large object %s', l.oid) from pg_largeobject_metadata l, aclexplode(l.lomacl) a
  where a.privilege_type = 'UPDATE' and a.grantee in (0, p_role) and l.lomowner <> p_role
  union all
  select format('%s on what %s creates from now on', a.privilege_type, d.defaclrole::regrole)
  from pg_default_acl d, aclexplode(d.defaclacl) a
  where a.grantee in (0, p_role) and d.defaclrole <> p_role
    and a.privilege_type in ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'TRIGGER', 'CREATE')
  union all
  select format('EXECUTE on %s', p.oid::regprocedure) from pg_proc p
  where (p.proname in ('lo_export', 'pg_file_write', 'pg_file_rename', 'pg_file_unlink', 'dblink_connect_u')
         or p.prosecdef and p.pronamespace in ('agent_gate'::regnamespace, 'agent_gate_internal'::regnamespace)
           and p.proname <> all (agent_functions()))
    and has_function_privilege(p_role, p.oid, 'execute');

  if current_setting('server_version_num')::integer >= 150000 then
    return query
    select format('%s on the parameter %s', a.privilege_type, parname) from pg_parameter_acl, aclexplode(paracl) a
    where a.grantee in (0, p_role)
      and (a.privilege_type = 'ALTER SYSTEM'
        or parname in ('track_counts', 'session_replication_role', 'lo_compat_privileges'));
  end if;
end $$;

create function login_exposures(p_login oid) returns setof finding language plpgsql stable as $$
begin
  return query select * from undue_powers(p_login);
  -- A superuser has every privilege, and to list them says no more.
  if exists (select from reachable_roles(p_login) where rolsuper) then return; end if;

  return query
  select case r.oid when p_login then 'owner' else 'membership' end,
         format('%s owns %s', who(p_login, r.oid), name)
  from reachable_roles(p_login) r, lateral (
    select 'this database' from pg_database where datname = current_database() and datdba = r.oid
    union all
    (select pg_describe_object(classid, objid, 0) from owned_by(r.oid) limit 20)) o (name);

  return query
  select 'grants', format('%s has %s, itself or through a role or PUBLIC', p_login::regrole, privilege)
  from (select distinct privilege from reachable_roles(p_login) r, write_grants(r.oid) privilege order by 1 limit 50) g;
end $$;

-- Doors that the database's owner opened on purpose, or not. They are trusted, and listed so that someone looks.
create function login_warnings(p_login oid) returns setof finding language plpgsql stable as $$
begin
  return query
  select distinct w.* from reachable_roles(p_login) r, lateral (
    select 'security_definer', format('%I can call %s, which runs as %s and may write',
                                      pg_get_userbyid(p_login), p.oid::regprocedure, p.proowner::regrole)
    from pg_proc p
    where p.prosecdef and p.prorettype <> 'event_trigger'::regtype
      and p.pronamespace not in ('agent_gate'::regnamespace, 'agent_gate_internal'::regnamespace)
      and has_function_privilege(r.oid, p.oid, 'execute') and has_schema_privilege(r.oid, p.pronamespace, 'usage')
    union all
    select 'sequence', format('%I can draw values from %s', pg_get_userbyid(p_login), seqrelid::regclass)
    from pg_sequence where has_sequence_privilege(r.oid, seqrelid, 'usage')
    union all
    select 'foreign_server', format('%I can connect through the foreign server %I', pg_get_userbyid(p_login), srvname)
    from pg_foreign_server where has_server_privilege(r.oid, oid, 'usage')) w
  order by 1, 2 limit 50;
end $$;

create function has_its_roles(p_agent agents) returns boolean stable
return (select count(*) = 2 from pg_roles where oid in ((p_agent).login, (p_agent).executor));

create function agent_exposures(p_agent agents) returns setof finding language plpgsql stable as $$
begin
  if not has_its_roles(p_agent) then
    return next row('registered', 'the agent''s login or executor was dropped; unregister it')::finding;
    return;
  end if;
  return query select * from login_exposures(p_agent.login);
  return query
  select 'executor', reason from (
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
return jsonb_build_object('check', (p_finding).check_name, 'reason', (p_finding).reason);

create or replace function agent_gate.status() returns jsonb language plpgsql security definer set search_path from current as $$
declare
  v_findings jsonb[];
begin
  perform check_administrator();
  v_findings := array(
    select finding_json(f) || jsonb_build_object('agent', a.name) from agents a, agent_exposures(a) f
    union all
    select finding_json(row('track_counts', 'track_counts is off, so the gate refuses every proposal'))
    where not current_setting('track_counts')::boolean
    union all
    select finding_json(row('record', format('%s is no longer append-only', t)))
    from unnest('{record,proposals}'::regclass[]) t
    where not exists (select from pg_trigger where tgrelid = t and tgname = 'append_only' and tgenabled = 'A'));
  return jsonb_build_object(
    'installed', true, 'version', (select max(version) from migrations), 'owner', current_user,
    'ok', cardinality(v_findings) = 0, 'findings', v_findings,
    'warnings', array(select finding_json(w) || jsonb_build_object('agent', a.name)
      from agents a, login_warnings(a.login) w),
    'agents', array(select registration_of(a) from agents a order by name));
end $$;
