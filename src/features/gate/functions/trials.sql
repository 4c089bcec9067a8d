-- Handing a job to an agent's executor, and deciding whether what it did may stay.

-- The body of every runner.
create function perform_job(p_job job) returns job language plpgsql as $$
begin
  -- A restore without owners hands the runner to whoever restored it.
  if current_user <> pg_get_userbyid(p_job.executor)
     or has_table_privilege('record', 'select, insert, update, delete, truncate') then
    perform refuse('executor', 'the executor is not set up safely; an administrator should run afpsql gate status');
  end if;
  if p_job.task = 'classify' then return classified(p_job); end if;
  if p_job.task = 'find' then return present_rows(p_job); end if;
  if p_job.kind <> 'read' then return run_change(p_job); end if;
  p_job.result := (run_statement(p_job, null)).returned;
  return p_job;
end $$;

create function runner_name(p_agent agents) returns text immutable return 'run_' || (p_agent).id::text;

create function as_executor(p_agent agents, p_job job) returns job language plpgsql as $$
declare
  v_done record;
begin
  execute format('select %I($1) as job', runner_name(p_agent)) into v_done using p_job;
  perform check_fixed_settings(p_agent);
  return v_done.job;
end $$;

-- Read-only, and rolled back, by an error of its own (AG001), even when all goes well.
create function as_reader(p_agent agents, p_job job) returns job language plpgsql as $$
declare
  v_finished boolean := false;
begin
  set local transaction_read_only = on;
  p_job := as_executor(p_agent, p_job);
  v_finished := true;
  raise sqlstate 'AG001';
exception when sqlstate 'AG001' then
  if not v_finished then raise; end if;
  return p_job;
end $$;

-- Everything that can be checked without running the statement. Planning can run functions, so it counts as a read.
create function prepared_statement(p_agent agents, p_sql text, p_tokens text[], p_search_path text) returns job
language plpgsql as $$
declare
  v_job job;
begin
  v_job.names := array(select distinct name_of(token) from unnest(p_tokens) token);
  perform screen_names(v_job.names);
  if p_search_path ~* 'agent_gate_internal' then
    perform refuse('functions', 'a proposal can''t have the gate''s own schema on its search_path');
  end if;
  perform adopt_settings(p_agent, v_job.names);
  if p_tokens[1] not in ('drop', 'comment') then
    perform screen_reach(p_sql, schemas_in(p_search_path, pg_get_userbyid(p_agent.executor)));
  end if;
  v_job.task := 'classify';
  v_job.executor := p_agent.executor;
  v_job.search_path := p_search_path;
  v_job.sql := p_sql;
  v_job.tokens := p_tokens;
  v_job.max_rows := p_agent.max_rows;
  v_job.pin := p_agent.requires_approval;
  v_job.keep := false;
  v_job := as_reader(p_agent, v_job);
  v_job.task := 'run';

  if v_job.kind = 'ddl' and not coalesce(v_job.command = any (supported_ddl()), false) then
    perform refuse('kind', '%s can''t be proposed: the gate takes reads, INSERT, UPDATE, DELETE, MERGE and listed DDL',
                   v_job.command);
  elsif v_job.kind = 'ddl' and v_job.command <> all (p_agent.allowed_ddl) then
    perform refuse('ddl_allowed', '%s is not on this agent''s DDL allow-list', v_job.command);
  elsif v_job.kind = 'read' and 'nextval' = any (v_job.names) then
    perform refuse('functions', 'a read can''t call nextval()');
  end if;
  return v_job;
end $$;

create function spent(p_agent agents) returns bigint language plpgsql as $$
declare
  v_start timestamptz := clock_timestamp() - make_interval(secs => p_agent.window_seconds);
begin
  return coalesce((select total from spending where agent_id = p_agent.id order by at desc, total desc limit 1), 0)
       - coalesce((select total from spending where agent_id = p_agent.id and at <= v_start
                   order by at desc, total desc limit 1), 0);
end $$;

-- The caller holds the agent's row, so no other commit reads the same total.
create function spend(p_agent agents, p_rows bigint) returns void language plpgsql as $$
declare
  v_spent bigint := spent(p_agent);
  v_last spending;
begin
  if v_spent + p_rows > p_agent.max_rows_per_window then
    perform refuse('budget', 'this writes %s rows, and %s of the %s allowed in any %s seconds are used',
                   p_rows::text, v_spent::text, p_agent.max_rows_per_window::text, p_agent.window_seconds::text);
  end if;
  select * into v_last from spending where agent_id = p_agent.id order by at desc, total desc limit 1;
  insert into spending values (p_agent.id, greatest(clock_timestamp(), v_last.at), coalesce(v_last.total, 0) + p_rows)
  on conflict do nothing;
end $$;

-- With the gate owner's rights, under the settings that it was bound with, read-only and rolled back.
create function holds(p_assertion assertions) returns boolean language plpgsql as $$
declare
  v_sql text := format(E'select (%s\n) is true', p_assertion.sql);
  v_holds boolean;
begin
  perform set_config(key, value, true) from jsonb_each_text(p_assertion.settings - 'session_replication_role');
  set local work_mem to default;
  set local transaction_read_only = on;
  execute v_sql into v_holds;
  raise sqlstate 'AG001';
exception when sqlstate 'AG001' then
  return coalesce(v_holds, false);
end $$;

create function check_assertions(p_agent agents) returns void language plpgsql as $$
declare
  v_assertion assertions;
  v_holds boolean;
begin
  for v_assertion in select * from assertions where agent_id is null or agent_id = p_agent.id order by name loop
    begin
      v_holds := holds(v_assertion);
    exception when others then
      -- The message could quote data that the agent may not read.
      perform refuse('assertion', 'the assertion %s failed with SQLSTATE %s', to_json(v_assertion.name)::text,
        sqlstate);
    end;
    if not v_holds then
      perform refuse('assertion', 'the assertion %s is not true after this change', to_json(v_assertion.name)::text);
    end if;
  end loop;
end $$;

-- What RETURNING gave is for a run that went through, not for one that is held or aborted.
create function without_rows(p_reply jsonb) returns jsonb immutable
return p_reply - '{columns,wide_columns,rows,truncated}'::text[];

-- Runs a prepared job and checks what it did. It stays only if the job says keep and every check passes.
create function trial(p_agent agents, p_proposal bigint, p_job job, p_pinned states, out reply jsonb, out job job)
language plpgsql as $$
declare
  v_leeway jsonb;
  v_rows bigint;
  -- Such a run is described by hold(), unless it fails.
  v_is_for_hold boolean := p_job.pin and p_pinned.digest is null;
  v_passed boolean := false;
  v_constraint text;
  v_detail text;
  v_hint text;
begin
  if p_job.kind <> 'read' then p_job.counted := counted_tables(); end if;
  begin
    if p_job.kind = 'read' then
      reply := (as_reader(p_agent, p_job)).result || '{"outcome": "read"}';
      return;
    end if;

    -- Undone with the write unless that is kept, so the two can't part.
    update states set state = 'kept' where proposal = p_proposal returning xmin into p_job.stamp;
    if p_job.undoes is not null then job := observed_undo(p_agent, p_proposal, p_job);
    elsif p_job.steps is not null then job := observed_set(p_agent, p_proposal, p_job);
    else job := observed(p_agent, p_job);
    end if;
    if p_pinned.digest is not null and p_pinned.digest_version > 1 then
      v_leeway := (select leeway || '{}' from pins where proposal = p_proposal);
      if v_leeway ? 'periods' and digest_of(with_leeway(job, v_leeway, 0)) <> p_pinned.digest then
        v_leeway := v_leeway || '{"moved": true}';
      end if;
      job := with_leeway(job, v_leeway, 0);
    end if;
    reply := job.result;
    if not v_is_for_hold then reply := reply || described(job) || jsonb_build_object('digest', digest_of(job)); end if;
    v_rows := job.rows_written;
    if v_rows > p_agent.max_rows then
      perform refuse('row_limit', 'this writes %s rows, cascades and triggers included, and the limit is %s',
                     v_rows::text, p_agent.max_rows::text);
    end if;
    if p_job.pin then perform check_pinned(job, p_pinned, reply ->> 'digest'); end if;
    if p_agent.max_rows_per_window is not null and v_rows > 0 then perform spend(p_agent, v_rows); end if;
    perform check_assertions(p_agent);

    v_passed := true;
    if not p_job.keep then raise sqlstate 'AG001'; end if;
    reply := reply || '{"outcome": "kept"}';
  exception when others or assert_failure then
    get stacked diagnostics v_constraint = constraint_name, v_detail = pg_exception_detail, v_hint = pg_exception_hint;
    if v_is_for_hold and not v_passed and job.written is not null then reply := described(job); end if;
    reply := case when v_passed then reply || '{"outcome": "rolled_back"}'
      else coalesce(without_rows(reply), '{}') || '{"outcome": "aborted"}' || failure(
        case sqlstate when '25006' then 'read_only' else 'execution' end,
        sqlstate, sqlerrm, v_constraint, v_detail, v_hint) end;
  end;
  if p_job.kind = 'read' then return; end if;
  perform remember_counted(case when job.written is not null then
    job.counted || array(select unnest(parts) from unnest(job.written)) end);
end $$;
