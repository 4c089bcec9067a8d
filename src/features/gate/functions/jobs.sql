-- What an executor is asked to do, and the only places where an agent's SQL is planned or run.
-- These functions have no rights of their own: they are reached through the runner that the executor owns.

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
  return pg_catalog.upper(p_job.tokens[1]);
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

-- The table that a write names, as the agent's search_path finds it.
create function named_table(p_job job) returns regclass language plpgsql set search_path from current as $$
declare
  v_at integer := verb_place(p_job.tokens) + 1;
  v_name text;
begin
  while p_job.tokens[v_at] in ('into', 'from', 'only', '(') loop v_at := v_at + 1; end loop;
  loop
    v_name := concat_ws('.', v_name, quote_ident(name_of(p_job.tokens[v_at])));
    exit when p_job.tokens[v_at + 1] is distinct from '.';
    v_at := v_at + 2;
  end loop;
  perform set_config('search_path', p_job.search_path, true);
  return pg_catalog.to_regclass(v_name);
end $$;

-- A rule adds plans of its own: after an INSERT's, before any other statement's, or in its place.
create function targets_of(p_job job, p_plans jsonb) returns target[] language plpgsql as $$
declare
  v_verb text := p_job.tokens[verb_place(p_job.tokens)];
  v_named regclass := case when v_verb is not null then named_table(p_job) end;
  v_is_view boolean := (select relkind = 'v' from pg_class where oid = v_named);
begin
  return array(
    with planned as (
      select format('%I.%I', node ->> 'Schema', node ->> 'Relation Name')::regclass as relation,
             node ->> 'Alias' as alias, lower(node ->> 'Operation') as verb,
             node ->> 'Conflict Resolution' as conflict, plan, place,
             -- An extension may put a node of its own above the statement's.
             v_verb is null or place > 1 as in_with
      from jsonb_array_elements(p_plans) with ordinality p (tree, plan),
        jsonb_path_query(tree, 'strict $.** ? (@."Node Type" == "ModifyTable")') with ordinality n (node, place)
    ), own as (
      select plan, place from planned where verb = v_verb and not in_with and (relation = v_named or v_is_view)
      order by case v_verb when 'insert' then plan else -plan end limit 1
    ), ranked as (
      select relation, alias, case conflict when 'UPDATE' then 'upsert' else verb end as operation,
             own.plan is not null or in_with as stated,
             row_number() over (order by own.plan is null, plan, place) as rank
      from planned left join own using (plan, place)
      union all
      select v_named, null, v_verb, true, 0
      where v_named is not null and exists (select from planned) and not exists (select from own)
    )
    select row(relation, (array_agg(alias order by rank))[1], array_agg(operation order by rank),
               coalesce(array_agg(operation order by rank) filter (where stated), '{}'))::target
    from ranked group by relation order by min(rank));
end $$;

-- What the login gets when it connects. The gate's own code runs under fixed settings.
create function strings_conform() returns boolean language plpgsql set standard_conforming_strings = on as $$
begin
  return set_config('standard_conforming_strings', null, true);
end $$;

-- Fills in the job's kind, command and targets, without running the statement.
create function classified(p_job job) returns job language plpgsql as $$
begin
  if strpos(p_job.sql, E'\\') > 0 and not strings_conform()
     and exists (select from unnest(pieces(p_job.sql)) piece where left(piece, 1) = '''' and strpos(piece, E'\\') > 0)
  then
    perform refuse('settings', 'standard_conforming_strings is off, so a backslash in a plain string is ambiguous; '
                               'write E''...'', or pass the value as a parameter');
  end if;
  if p_job.tokens[1] not in ('select', 'with', 'values', 'table', '(', 'insert', 'update', 'delete', 'merge') then
    p_job.kind := 'ddl';
    p_job.command := command_of(p_job);
    return p_job;
  end if;
  if exists (select from unnest(array_positions(p_job.tokens, 'into')) place
             where p_job.tokens[place - 1] not in ('insert', 'merge', 'as', '.')) then
    perform refuse('kind', 'SELECT INTO can''t be proposed; create the table, then insert into it');
  end if;

  p_job.writes_itself := verb_place(p_job.tokens) is not null;
  p_job.targets := targets_of(p_job, plan_of(p_job));
  p_job.kind := case when cardinality(p_job.targets) > 0 then 'write' else 'read' end;
  if p_job.kind = 'read' and p_job.writes_itself then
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

create function exact_json(p_row record) returns json language plpgsql stable set extra_float_digits = 3 as $$
begin
  return pg_catalog.to_json(p_row);
end $$;

-- Runs the statement under the agent's search_path and the server's settings, and fires deferred constraints and
-- triggers while the executor is still the current user, unless another step follows. p_key is an expression to return
-- for each written row; `keys` is null if the statement can't return it. Rows of the statement's own come back up to
-- 1000 rows or 1 MiB. While the agent's path is in force, each function and operator of ours is qualified.
create function run_statement(p_job job, p_key text, out row_count bigint, out keys jsonb, out returned jsonb)
language plpgsql set search_path from current set plan_cache_mode = auto set standard_conforming_strings = on
set array_nulls = on set transform_null_equals = off set extra_float_digits = 3 set quote_all_identifiers = off
set work_mem = '256MB' as $$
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
  v_is_read boolean := p_job.kind = 'read';
begin
  perform set_config('standard_conforming_strings', null, true), set_config('array_nulls', null, true),
          set_config('transform_null_equals', null, true), set_config('extra_float_digits', null, true),
          set_config('quote_all_identifiers', null, true), set_config('work_mem', null, true),
          set_config('search_path', p_job.search_path, true);
  if v_keyed is not null then
    begin
      open v_cursor no scroll for execute v_keyed using p_job.given;
      v_keys := '{}';
    exception when syntax_error_or_access_rule_violation or feature_not_supported then
      v_cursor := null;
    end;
  end if;
  if v_cursor is null and v_returns_rows then open v_cursor no scroll for execute p_job.sql; end if;

  if v_cursor is null then
    execute p_job.sql using p_job.given;
    get diagnostics row_count = row_count;
  else
    row_count := 0;
    loop
      fetch v_cursor into v_row;
      exit when not found;
      row_count := row_count operator(pg_catalog.+) 1;
      if row_count operator(pg_catalog.=) 1 then v_first := v_row; end if;
      if v_keys is not null and row_count operator(pg_catalog.<=) p_job.max_rows then
        v_keys[row_count] := pg_catalog.to_jsonb(v_row) operator(pg_catalog.->) 'agent_gate_internal';
      end if;
      if v_returns_rows and not v_truncated then
        v_json := agent_gate_internal.exact_json(v_row);
        v_bytes := v_bytes operator(pg_catalog.+) pg_catalog.pg_column_size(v_json);
        v_truncated := row_count operator(pg_catalog.>) 1000 or v_bytes operator(pg_catalog.>) 1048576;
        if not v_truncated then v_rows[row_count] := v_json; end if;
      end if;
      exit when v_truncated and v_is_read;
    end loop;
    close v_cursor;
  end if;
  if p_job.is_followed is not true then set constraints all immediate; end if;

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
