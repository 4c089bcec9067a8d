-- Who is an approver here, and who an administrator.
-- Each is checked as well as by EXECUTE, which one careless GRANT on the whole schema would give away.

-- The caller, as SET ROLE has left it, outside any SECURITY DEFINER function.
create function calling_role(p_check text) returns name language plpgsql stable as $$
begin
  if (calling_agent()).id is not null then
    perform refuse(p_check, 'the login %s is an agent, and no agent can be an %s', session_user, p_check);
  end if;
  return coalesce(nullif(current_setting('role'), 'none'), session_user);
end $$;

create function check_administrator() returns void language plpgsql stable as $$
begin
  if not pg_has_role(calling_role('administrator'), current_user, 'usage') then
    perform refuse('administrator', '%s is not a member of %s', session_user, current_user);
  end if;
end $$;

create function check_approver() returns void language plpgsql stable as $$
declare
  v_caller name := calling_role('approver');
begin
  if exists (select from approving_roles where pg_has_role(v_caller, role, 'usage'))
     or (select rolsuper from pg_roles where rolname = v_caller) then
    return;
  end if;
  perform refuse('approver', '%s is not an approver in this database%s', v_caller, case
    when pg_has_role(v_caller, 'agent_gate_approver', 'usage')
      then ': the cluster has several gates, so agent_gate_approver doesn''t say which one it is for' end);
end $$;

-- So that those who approve while this is the cluster's only gate go on doing so beside another.
create function remember_approvers() returns void language plpgsql as $$
begin
  delete from approvers where case when as_member then not pg_has_role(role, 'agent_gate_approver', 'usage')
                                   else not exists (select from pg_roles where oid = role) end;
  insert into approvers
  select distinct member, true from pg_auth_members
  where roleid = to_regrole('agent_gate_approver') and pg_has_role(member, roleid, 'usage')
    and not exists (select from other_gates)
  on conflict do nothing;
end $$;

create function approver_names() returns text[] stable
return array(select rolname::text from pg_roles where oid in (select role from approving_roles) order by rolname);

create function role_named(p_role text) returns regrole language plpgsql stable as $$
declare
  v_role regrole := (select oid from pg_roles where rolname = p_role);
begin
  if v_role is null then perform refuse('role', 'there is no role %s', to_json(p_role)::text); end if;
  return v_role;
end $$;

create function approvers_configured(p_verb text, p_role text) returns jsonb language plpgsql as $$
begin
  perform note(null, null, p_verb, jsonb_build_object('outcome', 'configured', 'reason', p_role));
  return jsonb_build_object('approvers', approver_names());
end $$;

-- The role, and its members, approve in this database alone.
create or replace function agent_gate.add_approver(p_role text) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_role regrole;
  v_agent text;
begin
  perform check_administrator();
  v_role := role_named(p_role);
  select name into v_agent from agents
  where pg_has_role(login, v_role, 'member') or pg_has_role(executor, v_role, 'member');
  if found then perform refuse('role', 'that would make an approver of the agent %s', to_json(v_agent)::text); end if;
  insert into approvers values (v_role, false) on conflict (role) do update set as_member = false;
  perform connect_approver(v_role);
  return approvers_configured('add_approver', p_role);
end $$;

create or replace function agent_gate.remove_approver(p_role text) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_role regrole;
begin
  perform check_administrator();
  v_role := role_named(p_role);
  delete from approvers where role = v_role;
  if not found and not exists (select from approving_roles where pg_has_role(v_role, role, 'usage')) then
    perform refuse('role', '%s is not an approver in this database', v_role::text);
  end if;
  if exists (select from approving_roles where role <> v_role and pg_has_role(v_role, role, 'usage'))
     or v_role in (select role from approving_roles) and p_role <> 'agent_gate_approver' then
    perform refuse('role', '%s approves as a member of %s; revoke that membership first', v_role::text, coalesce(
      (select min(role::text) from approving_roles where role <> v_role and pg_has_role(v_role, role, 'usage')),
      'agent_gate_approver'));
  end if;
  perform disconnect_approver(v_role);
  return approvers_configured('remove_approver', p_role);
end $$;
