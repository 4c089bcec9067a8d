-- Running a write as the executor, and describing what it did.

-- One entry of an effect's `writes` for each operation on a target. An update's columns are those that it changed, less
-- any that the statement doesn't name and that only follow the clock or other columns.
create function writes_of(p_job job, p_shape shape, p_tally tally, p_changes change[], p_supplied text[])
returns jsonb language plpgsql stable as $$
declare
  v_updated text[] := array(
    select distinct name from unnest(p_changes) c, unnest(c.columns) name
    where (c.before).place is not null and (c.after).place is not null
      and (name = any (p_job.names) or name <> all (c.deferred)));
begin
  return (
    select coalesce(jsonb_agg(jsonb_build_object(
      'table', table_name(p_shape.relation), 'operation', operation, 'row_count', row_count, 'columns', array(
        select name from unnest(p_shape.columns) name
        where not p_shape.generated ? name and case operation
          when 'insert' then name = any (p_supplied || p_shape.defaulted)
          -- Rows that couldn't be paired may have changed in any column.
          when 'update' then name = any (v_updated) or v_updated = '{}' and name = any (p_job.names)
        end))), '[]')
    from operations_of(p_tally) where row_count > 0);
end $$;

create function effect_of(p_job job, p_written tally[], p_statement_rows bigint, p_writes jsonb, p_complete boolean)
returns jsonb language plpgsql stable as $$
declare
  v_target target := p_job.targets[1];
  v_operation text := v_target.operations[1];
  v_table text := table_name(v_target.relation);
  v_plain boolean := v_target.operations in ('{insert}', '{update}', '{delete}');
  v_own tally := (select w from unnest(p_written) w where w.relation = v_target.relation);
  v_effect jsonb;
begin
  -- Of a plain write's own table, what goes beyond the statement's count was done by a foreign key or a trigger.
  if v_plain and p_statement_rows is not null then
    v_own := row(v_target.relation, (v_operation = 'insert')::integer * p_statement_rows,
                 (v_operation = 'update')::integer * p_statement_rows,
                 (v_operation = 'delete')::integer * p_statement_rows);
  end if;
  v_effect := jsonb_build_object(
    'kind', 'postgres.write', 'operation', v_operation, 'table', v_table, 'row_count', total_of(array[v_own]),
    'columns', array(
      select name from jsonb_array_elements(p_writes) w,
        jsonb_array_elements_text(w -> 'columns') with ordinality c (name, place)
      where w ->> 'table' = v_table and (not v_plain or w ->> 'operation' = v_operation)
      group by name order by min(place)),
    'cascades', cascades_of(p_written, v_own),
    'warnings', case when p_complete then '[]' else jsonb_build_array(jsonb_build_object(
      'code', 'rows_not_shown', 'message', 'every row was counted, but not every row could be read back')) end);
  if v_plain and cardinality(p_job.targets) = 1 then return v_effect; end if;
  return v_effect || jsonb_build_object('writes', p_writes);
end $$;

-- The columns that a volatile default filled in the rows inserted into a target.
create function unpinned_defaults(p_job job, p_shape shape, p_tally tally, p_supplied text[]) returns text[]
language plpgsql stable as $$
begin
  if p_tally.inserted = 0 or p_job.keep and not p_job.pin then return '{}'; end if;
  -- Beside a delete, an insert into a partition may be an updated row that moved, whose values are the statement's.
  if p_tally.deleted > 0 and pg_partition_root(p_shape.relation) is not null then return '{}'; end if;
  -- Beside an update, the row that looks new may be an old one that gave its key to the new one. A sequence or chance
  -- exposes that, as drift in the row that looks old. The clock need not.
  return array(
    select unnest(volatile_defaults(p_shape.relation, p_tally.updated = 0)) except select unnest(p_supplied));
end $$;

-- STABLE on purpose: see the functions that find row images.
create function run_write(p_job job) returns jsonb language plpgsql stable as $$
declare
  v_shapes shape[] := array(select shape_of(relation) from unnest(p_job.targets));
  v_shape shape := v_shapes[1];
  v_since integer := mxid_age('1');
  v_before tally[] := counters();
  v_run record;
  v_statement_rows bigint;
  v_written tally[];
  v_tally tally;
  v_rows record;
  v_supplied text[];
  v_found change[];
  v_changes change[] := '{}';
  v_writes jsonb := '[]';
  v_complete boolean := true;
begin
  -- Under row-level security, RETURNING narrows the write to rows that the executor can read, as an approval needs.
  v_run := run_statement(p_job, case when v_shape.readable and (p_job.pin or not row_security_active(v_shape.relation))
                                     then locator_sql(v_shape, p_job.targets[1].alias) end);
  if p_job.writes_itself then v_statement_rows := v_run.row_count; end if;
  v_written := array(
    select case when pg_partition_root(w.relation) is not null
                 and (t.operations = '{update}' or t.operations = '{merge}' and own is not null)
                then without_moves(w, own) else w end
    from unnest(written_since(v_before, p_job.targets)) w left join unnest(p_job.targets) t using (relation),
    lateral (select case when w.relation = v_shape.relation then v_statement_rows end) s (own));

  foreach v_shape in array v_shapes loop
    v_tally := (select w from unnest(v_written) w where w.relation = v_shape.relation);
    v_supplied := case when v_tally.inserted > 0 then
      supplied_columns(p_job.tokens, v_shape.name, v_shape.columns, array(select name from unnest(v_shapes))) end;
    v_found := '{}';
    if total_of(v_written) > least(p_job.max_rows, case when not p_job.pin then 10000 end) then
      v_complete := false;
    elsif v_tally.relation is not null or not v_shape.readable then
      v_rows := captured_rows(p_job, v_shape, v_tally, case when v_shape = v_shapes[1] then v_run.keys end, v_since);
      if p_job.pin and not v_shape.readable then
        perform refuse('pinnable', 'an approval must show the rows, so %s must be a table that %s has SELECT on',
                       table_name(v_shape.relation), current_user);
      elsif p_job.pin and not v_rows.complete then
        perform refuse('drift', 'rows of %s were changed by another transaction meanwhile, or can''t be read back',
                       table_name(v_shape.relation));
      end if;
      v_complete := v_complete and v_rows.complete;
      if v_rows.sound then
        v_found := changes_of(v_shape, v_tally, v_rows.olds, v_rows.news,
          unpinned_defaults(p_job, v_shape, v_tally, v_supplied));
      end if;
    end if;
    v_changes := v_changes || v_found;
    v_writes := v_writes || writes_of(p_job, v_shape, v_tally, v_found, v_supplied);
  end loop;

  return v_run.returned || jsonb_build_object(
    'effect', effect_of(p_job, v_written, v_statement_rows, v_writes, v_complete),
    'detail', detail_of(p_job, v_changes, v_complete),
    'wide_detail', (select jsonb_object_agg(table_name(relation), wide) from unnest(v_shapes)),
    'digest', digest_of(v_written, v_changes), 'rows_written', total_of(v_written));
end $$;
