-- Running a change as the executor, and observing all that it wrote.

create function supplied_columns(p_job job, p_shape shape) returns text[] language plpgsql stable as $$
begin
  return supplied_columns(p_job.tokens, p_shape.name, p_shape.columns,
    array(select (select relname from pg_class where oid = t.relation) from unnest(p_job.targets) t));
end $$;

-- Adds what the catalog and the statement's text say of a written table.
create function introduced(p_job job, p_table written, p_first shape) returns written language plpgsql stable as $$
declare
  v_target target := (select t from unnest(p_job.targets) t where t.relation = p_table.under);
  v_relation regclass := (p_table.tally).relation;
  v_own bigint := case when v_relation = p_first.relation then p_job.row_count end;
begin
  p_table.shape := case when v_relation = p_first.relation then p_first else shape_of(v_relation) end;
  if v_target.relation is null then return p_table; end if;

  if pg_partition_root(v_relation) is not null
     and (v_target.operations = '{update}' or v_target.operations = '{merge}' and v_own is not null) then
    p_table.tally := without_moves(p_table.tally, v_own);
  end if;
  if (p_table.tally).inserted > 0 then
    p_table.supplied := supplied_columns(p_job, p_table.shape);
  end if;
  if v_target.stated && '{update, upsert, merge}' then
    p_table.assigned := assigned_columns(p_job.tokens);
    -- A name that no target has is a view's, for any of its columns.
    if p_table.assigned <@ (p_table.shape).columns then return p_table; end if;
    if exists (select unnest(p_table.assigned) except
               select attname from unnest(p_job.targets) t join pg_attribute on attrelid = t.relation) then
      p_table.assigned := (p_table.shape).columns;
    end if;
  end if;
  return p_table;
end $$;

create function is_read_back(p_job job) returns boolean immutable
return (p_job).rows_written <= least((p_job).max_rows, case when not (p_job).pin then 10000 end);

-- STABLE on purpose: see the functions that find row images.
create function run_change(p_job job, out job job) language plpgsql stable as $$
declare
  v_target target := p_job.targets[1];
  v_shape shape := shape_of(v_target.relation);
  v_before tally[] := counters_before(p_job);
  v_keys jsonb;
  v_run record;
begin
  job := p_job;
  if p_job.kind = 'ddl' then
    select * into v_run from run_ddl(p_job, v_before);
    job.result := '{}';
    job.ddl_effect := v_run.effect;
    job.written := v_run.written;
  else
    -- Under row-level security, RETURNING narrows the write to rows that the executor can read, as an approval needs.
    v_run := run_statement(p_job, case
      when v_target.alias is not null and can_read(v_target.relation)
       and (p_job.pin or not row_security_active(v_target.relation)) then locator_sql(v_shape, v_target.alias) end);
    job.result := v_run.returned;
    v_keys := v_run.keys;
    -- The count of a statement that a rule replaced is the rule's.
    job.row_count := case when v_target.alias is null then 0 when p_job.writes_itself then v_run.row_count end;
    job.written := written_in_the_end(p_job, v_before);
    if job.row_count < total_of(job.written[:1]) then job.own_rows := v_keys; end if;
    if job.row_count > total_of(job.written)
       and (select relkind from pg_class where oid = v_target.relation) <> 'v' then
      perform refuse('uncountable', 'the server counted fewer rows than the statement wrote to %s',
                     table_name(v_target.relation));
    end if;
  end if;

  for place in 1..cardinality(job.written) loop
    job.written[place] := introduced(job, job.written[place], v_shape);
  end loop;
  job.rows_written := total_of(job.written);
  if is_read_back(job) then job.written := read_back(job, v_keys, p_job.by_owner is true); end if;
end $$;

-- Whether a role can read all of a table's rows.
create function is_open_to(p_role oid, p_table regclass) returns boolean language plpgsql stable as $$
begin
  return (select not relrowsecurity and has_table_privilege(p_role, oid, 'select')
                 and has_schema_privilege(p_role, relnamespace, 'usage') from pg_class where oid = p_table);
end $$;

-- Cascades and triggers write where the executor may not read. The gate's owner reads those rows, for approvers.
-- STABLE for the same reason.
create function observed(p_agent agents, p_job job, out job job) language plpgsql stable as $$
begin
  p_job.multixacts := mxid_age('1');
  if p_job.by_owner then job := run_change(p_job); else job := as_executor(p_agent, p_job); end if;
  if not is_read_back(job) then return; end if;
  if p_job.by_owner then
    job.written := array(
      select row(tally, parts, under, shape, state, not is_open_to(p_job.executor, (tally).relation), changes, supplied,
                 assigned)::written
      from unnest(job.written));
  elsif exists (select from unnest(job.written) where state = 'unreadable') then
    job.written := read_back(job, null, true);
  end if;
  if job.rows_written > 1 and not is_plain(job) then job.written := with_actions(job); end if;
end $$;
