-- What the gate's owner may call. A refusal here is an error, so that a script stops at it.

create function agent_named(p_name text) returns agents language plpgsql as $$
declare
  v_agent agents;
begin
  select * into v_agent from agents where name = p_name for no key update;
  if not found then perform refuse('registered', 'no agent is registered as %s', to_json(p_name)::text); end if;
  return v_agent;
end $$;

-- Records a change to an agent's registration, and gives the registration as it now is.
create function configured(p_name text, p_verb text) returns jsonb language plpgsql as $$
declare
  v_agent agents := agent_named(p_name);
  v_registration jsonb := registration_of(v_agent);
begin
  perform remember_approvers();
  perform note(v_agent.id, p_name, p_verb, jsonb_build_object('outcome', 'configured', 'reason', v_registration::text));
  return v_registration;
end $$;

create function check_limits(p_max_rows integer, p_max_rows_per_window bigint, p_window_seconds integer) returns void
language plpgsql as $$
begin
  if (p_max_rows >= 0 and coalesce(p_max_rows_per_window, 0) >= 0 and p_window_seconds > 0) is not true then
    perform refuse('limits', 'a row limit must be 0 or more, and a window at least 1 second');
  end if;
end $$;

create or replace function agent_gate.register_agent(
  p_name text, p_role text, p_description text default null, p_max_rows integer default 1000,
  p_allow_ddl boolean default false, p_requires_approval boolean default false,
  p_max_rows_per_window bigint default null, p_window_seconds integer default 3600)
returns jsonb language plpgsql security definer set search_path from current set jit = off as $$
declare
  v_login regrole;
  -- Roles are shared by every database, and a name registered again must not find its old grants.
  v_executor text := format('agent_gate_%s_%s', left(lower(regexp_replace(p_name, '[^A-Za-z0-9]+', '_', 'g')), 40),
                            left(gen_random_uuid()::text, 8));
  v_exposures finding[];
  v_agent agents;
begin
  perform check_administrator();
  if coalesce(length(btrim(p_name)), 0) not between 1 and 200 then
    perform refuse('name', 'an agent''s name has 1 to 200 characters');
  end if;
  v_login := role_named(p_role);
  if p_allow_ddl is null or p_requires_approval is null then
    perform refuse('limits', 'p_allow_ddl and p_requires_approval must be true or false');
  end if;
  perform check_limits(p_max_rows, p_max_rows_per_window, p_window_seconds);
  select * into v_agent from agents where name = p_name or v_login in (login, executor);
  if found then
    perform refuse('registered', '%s is already registered, with the login %s; unregister it first',
                   to_json(v_agent.name)::text, v_agent.login::text);
  end if;
  v_exposures := array(select login_exposures(v_login));
  if cardinality(v_exposures) > 0 then
    perform refuse(v_exposures[1].check_name, 'the role could write around the gate: %s%s',
                   (select string_agg(reason, '; ') from unnest(v_exposures[:20])),
                   case when cardinality(v_exposures) > 20 then '; and more' end);
  end if;

  execute format('create role %I nologin', v_executor);
  insert into agents (name, login, executor, description, max_rows, allowed_ddl, requires_approval, max_rows_per_window,
                      window_seconds)
  values (p_name, v_login, v_executor::regrole, p_description, p_max_rows,
          case when p_allow_ddl then array['ALTER TABLE', 'COMMENT', 'CREATE INDEX', 'CREATE TABLE'] else '{}' end,
          p_requires_approval, p_max_rows_per_window, p_window_seconds)
  returning * into v_agent;
  perform connect_agent(v_agent);
  return configured(p_name, 'register_agent')
    || jsonb_build_object('warnings', array(select finding_json(w) from login_warnings(v_login) w));
end $$;

-- An executor that owns tables, or holds grants that the gate's owner can't revoke, is left behind, with no way in.
create or replace function agent_gate.unregister_agent(p_name text) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_agent agents;
  v_reply jsonb;
begin
  perform check_administrator();
  v_agent := agent_named(p_name);
  v_reply := only_columns(configured(p_name, 'unregister_agent'), '{agent,role,executor}');
  delete from agents where id = v_agent.id;
  execute format('drop function if exists %I(job)', runner_name(v_agent));
  if exists (select from pg_roles where oid = v_agent.login) then
    execute format('revoke all on function %s from %s', gate_functions(agent_functions()), v_agent.login);
  end if;
  if exists (select from pg_roles where oid = v_agent.executor) then
    execute format('revoke all on schema agent_gate_internal from %s', v_agent.executor);
    if not exists (select from owned_by(v_agent.executor)) then
      begin
        execute format('drop owned by %1$s; drop role %1$s', v_agent.executor);
      exception when dependent_objects_still_exist or insufficient_privilege then
        null;
      end;
    end if;
  end if;
  return v_reply
    || jsonb_build_object('executor_dropped', not exists (select from pg_roles where oid = v_agent.executor));
end $$;

create or replace function agent_gate.set_row_limit(p_name text, p_max_rows integer) returns jsonb
language plpgsql security definer set search_path from current as $$
begin
  perform check_administrator();
  perform check_limits(p_max_rows, null, 1);
  update agents set max_rows = p_max_rows where name = p_name;
  return configured(p_name, 'set_row_limit');
end $$;

-- A null budget lifts it. What the agent has already written counts against a new one.
create or replace function agent_gate.set_budget(
  p_name text, p_max_rows_per_window bigint default null, p_window_seconds integer default 3600)
returns jsonb language plpgsql security definer set search_path from current as $$
declare
  v_agent agents;
begin
  perform check_administrator();
  v_agent := agent_named(p_name);
  perform check_limits(0, p_max_rows_per_window, p_window_seconds);
  update agents set max_rows_per_window = p_max_rows_per_window, window_seconds = p_window_seconds
  where id = v_agent.id;
  delete from spending where agent_id = v_agent.id;
  insert into spending
  select agent_id, at, sum(rows_written) over (order by at, id) from record
  where agent_id = v_agent.id and outcome = 'kept' and rows_written > 0 and p_max_rows_per_window is not null
    and at > clock_timestamp() - make_interval(secs => p_window_seconds);
  return configured(p_name, 'set_budget');
end $$;

create function ddl_command(p_command text) returns text language plpgsql as $$
declare
  v_command text := upper(regexp_replace(btrim(p_command), '\s+', ' ', 'g'));
begin
  if (v_command = any (supported_ddl())) is not true then
    perform refuse('kind', 'the allow-list takes these commands: %s', array_to_string(supported_ddl(), ', '));
  end if;
  return v_command;
end $$;

create or replace function agent_gate.allow_ddl(p_name text, p_command text) returns jsonb
language plpgsql security definer set search_path from current as $$
begin
  perform check_administrator();
  update agents set allowed_ddl = array(select unnest(allowed_ddl) union select ddl_command(p_command) order by 1)
  where name = p_name;
  return configured(p_name, 'allow_ddl');
end $$;

create or replace function agent_gate.disallow_ddl(p_name text, p_command text) returns jsonb
language plpgsql security definer set search_path from current as $$
begin
  perform check_administrator();
  update agents set allowed_ddl = array_remove(allowed_ddl, ddl_command(p_command)) where name = p_name;
  return configured(p_name, 'disallow_ddl');
end $$;

-- p_sql is a condition, or a query that gives one boolean. Without p_agent it binds every agent.
create or replace function agent_gate.bind_assertion(p_name text, p_sql text, p_agent text default null,
                                          p_search_path text default current_setting('search_path'))
returns jsonb language plpgsql security definer set search_path from current set standard_conforming_strings = on as $$
declare
  v_assertion assertions;
begin
  perform check_administrator();
  if coalesce(btrim(p_name), '') = '' then perform refuse('name', 'an assertion needs a name'); end if;
  insert into assertions
  values (p_name, case when p_agent is not null then (agent_named(p_agent)).id end, (read_statement(p_sql, null)).sql,
          meaningful_settings(p_search_path))
  on conflict do nothing returning * into v_assertion;
  if not found then perform refuse('name', 'an assertion is already bound as %s', to_json(p_name)::text); end if;
  if not holds(v_assertion) then
    perform refuse('assertion', 'the assertion is not true now, so it would stop every change');
  end if;
  perform note(v_assertion.agent_id, p_agent, 'bind_assertion',
    jsonb_build_object('outcome', 'configured', 'reason', p_name));
  return jsonb_build_object('assertion', p_name, 'agent', p_agent, 'sql', v_assertion.sql);
end $$;

create or replace function agent_gate.unbind_assertion(p_name text) returns jsonb
language plpgsql security definer set search_path from current as $$
begin
  perform check_administrator();
  delete from assertions where name = p_name;
  if not found then perform refuse('name', 'no assertion is bound as %s', to_json(p_name)::text); end if;
  perform note(null, null, 'unbind_assertion', jsonb_build_object('outcome', 'configured', 'reason', p_name));
  return jsonb_build_object('assertion', p_name);
end $$;

-- Deletes parameters and row values, but not those of a proposal that can still be committed.
create or replace function agent_gate.prune(p_older_than interval) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_pruned bigint;
begin
  perform check_administrator();
  delete from row_values v
  where v.at < clock_timestamp() - p_older_than and not exists (
    select from states s
    where s.proposal = v.proposal and s.state in ('open', 'held', 'approved') and s.expires_at > clock_timestamp());
  get diagnostics v_pruned = row_count;
  perform note(null, null, 'prune',
    jsonb_build_object('outcome', 'configured', 'reason', 'older than ' || p_older_than));
  return jsonb_build_object('pruned', v_pruned);
end $$;
