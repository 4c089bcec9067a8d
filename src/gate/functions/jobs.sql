-- What an executor is asked to do, and the only places where an agent's SQL is planned or run.
-- These functions have no rights of their own: they are reached through the runner that the executor owns.

create type target as (relation regclass, alias text, operations text[]);

create type job as (
  task text,
  executor regrole,
  search_path text,
  sql text,
  tokens text[],
  -- Each word of it, as a name.
  names name[],
  -- read, write or ddl, and for ddl its command tag.
  kind text,
  command text,
  -- The tables that the plan writes, the statement's own first.
  targets target[],
  -- False for a query whose writes are all in its WITH clause.
  writes_itself boolean,
  -- The subtransaction that the write runs in, which stamps every row that it touches.
  stamp xid,
  max_rows integer,
  pin boolean,
  keep boolean
);

create function table_name(p_table regclass) returns text stable
return array_to_string((pg_identify_object_as_address('pg_class'::regclass, p_table, 0)).object_names, '.');

-- A cursor can't be opened on a statement that returns no rows, and the error names its command. Nothing runs.
create function command_of(p_job job) returns text language plpgsql set search_path from current as $$
declare
  v_cursor refcursor;
begin
  perform set_config('search_path', p_job.search_path, true);
  open v_cursor no scroll for execute p_job.sql;
  close v_cursor;
  return upper(p_job.tokens[1]);
exception when invalid_cursor_definition then
  return substring(sqlerrm from '[A-Z]{2,}(?: [A-Z]{2,})*');
end $$;

create function plan_of(p_job job) returns jsonb language plpgsql set search_path from current as $$
declare
  v_sql text := 'explain (verbose, costs off, format json) ' || p_job.sql;
  v_cursor refcursor;
  v_plan jsonb;
begin
  perform set_config('search_path', p_job.search_path, true);
  -- Unlike EXECUTE, a cursor takes one statement only.
  open v_cursor no scroll for execute v_sql;
  fetch v_cursor into v_plan;
  close v_cursor;
  return v_plan;
end $$;

-- Fills in the job's kind, command and targets, without running the statement.
create function classified(p_job job) returns job language plpgsql as $$
declare
  v_plan jsonb;
  v_roots jsonb;
begin
  if p_job.tokens[1] not in ('select', 'with', 'values', 'table', '(', 'insert', 'update', 'delete', 'merge') then
    p_job.kind := 'ddl';
    p_job.command := command_of(p_job);
    return p_job;
  end if;
  if exists (select from unnest(array_positions(p_job.tokens, 'into')) place
             where p_job.tokens[place - 1] not in ('insert', 'merge', 'as', '.')) then
    perform refuse('kind', 'SELECT INTO can''t be proposed; create the table, then insert into it');
  end if;

  v_plan := plan_of(p_job);
  v_roots := jsonb_path_query_array(v_plan, '$[*].Plan ? (@."Node Type" == "ModifyTable")');
  p_job.writes_itself := v_roots <> '[]';
  p_job.targets := array(
    select row(relation, (array_agg(alias order by rank))[1], array_agg(operation order by rank))::target
    from (
      select format('%I.%I', node ->> 'Schema', node ->> 'Relation Name')::regclass as relation,
             node ->> 'Alias' as alias,
             case node ->> 'Conflict Resolution' when 'UPDATE' then 'upsert'
                  else lower(node ->> 'Operation') end as operation,
             -- A rule adds plans of its own, before the statement's or after it.
             row_number() over (order by v_roots @> jsonb_build_array(node) desc,
                                node ->> 'Relation Name' = any (p_job.names) desc, place) as rank
      from jsonb_path_query(v_plan, 'strict $.** ? (@."Node Type" == "ModifyTable")') with ordinality n (node, place)) t
    group by relation order by min(rank));
  p_job.kind := case when cardinality(p_job.targets) > 0 then 'write' else 'read' end;
  if p_job.kind = 'read' and p_job.tokens[1] in ('insert', 'update', 'delete', 'merge') then
    perform refuse('plan', 'a rule turns this write into something that writes nothing');
  end if;
  return p_job;
end $$;

-- The type beneath any number of domains.
create function base_type(p_type oid) returns oid language plpgsql stable as $$
begin
  return (select case typbasetype when 0 then oid else base_type(typbasetype) end from pg_type where oid = p_type);
end $$;

-- Whether a double can't always hold a type's numbers. JSON doesn't say, so replies list such columns.
create function is_wide(p_base oid) returns boolean immutable
return p_base = any ('{int8, numeric, int8[], numeric[]}'::regtype[]::oid[]);

-- Which of a row's columns are wide. Only its binary form tells their types: a count, then for each a type, a length
-- (-1 for null) and that many bytes.
create function wide_columns(p_row record, p_columns text[]) returns text[] language plpgsql stable strict as $$
declare
  v_bytes bytea;
  v_at integer := 5;
  v_head bit(64);
  v_name text;
  v_wide text[] := '{}';
begin
  v_bytes := record_send(p_row);
  foreach v_name in array p_columns loop
    v_head := ('x' || encode(substr(v_bytes, v_at, 8), 'hex'))::bit(64);
    if is_wide(base_type(v_head::bit(32)::integer)) then v_wide := v_wide || v_name; end if;
    v_at := v_at + 8 + greatest((v_head << 32)::bit(32)::integer, 0);
  end loop;
  return v_wide;
exception when undefined_function then
  -- A few types, such as aclitem, have no binary form.
  return p_columns;
end $$;

-- A row as jsonb. Of columns that share a name, the second becomes x_2.
create function distinct_columns(p_row json, out columns text[], out value jsonb) language plpgsql immutable as $$
declare
  v_field record;
  v_name text;
  v_copy integer;
begin
  columns := '{}';
  value := '{}';
  for v_field in select * from json_each(p_row) loop
    continue when v_field.key = 'agent_gate_internal';
    v_name := v_field.key;
    v_copy := 1;
    while v_name = any (columns) or v_copy > 1 and p_row -> v_name is not null loop
      v_copy := v_copy + 1;
      v_name := v_field.key || '_' || v_copy;
    end loop;
    columns := columns || v_name;
    value := value || jsonb_build_object(v_name, v_field.value);
  end loop;
end $$;

-- Runs the statement under the agent's search_path, and fires deferred constraints and triggers while the executor
-- is still the current user. p_key is an expression to return for each written row; `keys` is null if the statement
-- can't return it. Rows of the statement's own come back up to 1000 rows or 1 MiB.
create function run_statement(p_job job, p_key text, out row_count bigint, out keys jsonb, out returned jsonb)
language plpgsql set search_path from current set plan_cache_mode = auto as $$
declare
  v_returning boolean := has_clause(p_job.tokens, 'returning');
  v_returns_rows boolean := v_returning or p_job.kind <> 'ddl' and not p_job.writes_itself;
  v_keyed text := p_job.sql || case when v_returning then E'\n, ' else E'\nreturning ' end || p_key
    || ' as agent_gate_internal';
  v_cursor refcursor;
  v_row record;
  v_first record;
  v_json json;
  v_keys jsonb[];
  v_rows json[] := '{}';
  v_bytes bigint := 0;
  v_truncated boolean := false;
begin
  perform set_config('search_path', p_job.search_path, true);
  if v_keyed is not null then
    begin
      open v_cursor no scroll for execute v_keyed;
      v_keys := '{}';
    exception when syntax_error_or_access_rule_violation or feature_not_supported then
      v_cursor := null;
    end;
  end if;
  if v_cursor is null and v_returns_rows then open v_cursor no scroll for execute p_job.sql; end if;

  if v_cursor is null then
    execute p_job.sql;
    get diagnostics row_count = row_count;
  else
    row_count := 0;
    loop
      fetch v_cursor into v_row;
      exit when not found;
      row_count := row_count + 1;
      if row_count = 1 then v_first := v_row; end if;
      if v_keys is not null and row_count <= p_job.max_rows then
        v_keys[row_count] := pg_catalog.to_jsonb(v_row) -> 'agent_gate_internal';
      end if;
      if v_returns_rows and not v_truncated then
        v_json := pg_catalog.to_json(v_row);
        v_bytes := v_bytes + pg_catalog.pg_column_size(v_json);
        v_truncated := row_count > 1000 or v_bytes > 1024 * 1024;
        if not v_truncated then v_rows[row_count] := v_json; end if;
      end if;
      exit when v_truncated and p_job.kind = 'read';
    end loop;
    close v_cursor;
  end if;
  set constraints all immediate;

  perform pg_catalog.set_config('search_path', 'agent_gate_internal, pg_temp', true);
  keys := to_jsonb(v_keys);
  returned := '{}';
  if v_returns_rows then
    select jsonb_build_object('columns', coalesce(min(d.columns), '{}'), 'rows', coalesce(jsonb_agg(d.value), '[]'),
                              'truncated', v_truncated,
                              'wide_columns', wide_columns(v_first, min(d.columns)))
    into returned from unnest(v_rows) r, distinct_columns(r) d;
  end if;
end $$;
