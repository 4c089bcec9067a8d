-- Which values a statement gives itself, and which it leaves to a volatile default. The first are pinned by an
-- approval, whatever the column's default; the others may differ when the change is kept.

-- Where the INSERT, UPDATE, DELETE or MERGE of the statement itself stands, after any WITH clause. Null for a query.
create function verb_place(p_tokens text[]) returns integer language plpgsql immutable as $$
declare
  c_verbs constant text[] := '{insert, update, delete, merge}';
  v_depth integer := 0;
begin
  if p_tokens[1] <> 'with' then return case when p_tokens[1] = any (c_verbs) then 1 end; end if;
  for place in 2..cardinality(p_tokens) loop
    if v_depth = 0 and p_tokens[place] in ('select', 'values', 'table') then return null; end if;
    -- A WITH query, or a column of its SEARCH or CYCLE clause, may have a verb for its name.
    if v_depth = 0 and p_tokens[place] = any (c_verbs)
       and p_tokens[place - 1] not in ('with', 'recursive', ',', 'by', 'cycle', 'set', 'using')
       and p_tokens[place + 1] is not null then
      return place;
    end if;
    v_depth := v_depth + (p_tokens[place] = '(')::integer - (p_tokens[place] = ')')::integer;
  end loop;
  return null;
end $$;

-- The items of the parenthesised list that opens at p_start, each as its first token, and the place after the list.
create function list_items(p_tokens text[], p_start integer, out items text[], out next integer)
language plpgsql immutable as $$
declare
  v_depth integer := 0;
begin
  next := p_start;
  loop
    if v_depth = 1 and p_tokens[next - 1] in ('(', ',') then items := items || p_tokens[next]; end if;
    v_depth := v_depth + (p_tokens[next] in ('(', '['))::integer - (p_tokens[next] in (')', ']'))::integer;
    next := next + 1;
    exit when v_depth = 0 or next > cardinality(p_tokens);
  end loop;
end $$;

-- The columns of a table that the statement's INSERTs give values for. When in doubt, all of them.
create function supplied_columns(p_tokens text[], p_table name, p_columns text[], p_other_tables name[]) returns text[]
language plpgsql immutable as $$
declare
  v_supplied text[] := '{}';
  v_at integer;
  v_table name;
  v_listed text[];
  v_items text[];
begin
  foreach v_at in array array_positions(p_tokens, 'insert') loop
    v_table := p_table;
    if p_tokens[v_at + 1] = 'into' then
      v_at := v_at + 2;
      while p_tokens[v_at + 1] = '.' loop v_at := v_at + 2; end loop;
      v_table := name_of(p_tokens[v_at]);
      continue when v_table <> p_table and v_table = any (p_other_tables);
      if p_tokens[v_at + 1] = 'as' then v_at := v_at + 2; end if;
    elsif p_tokens[v_at - 1] is distinct from 'then' then
      continue;
    end if;
    v_at := v_at + 1;

    v_listed := p_columns;
    if p_tokens[v_at] = '(' and p_tokens[v_at + 1] not in ('select', 'with', 'values', 'table', '(') then
      select array(select name_of(item)::text from unnest(items) item), next into v_listed, v_at
      from list_items(p_tokens, v_at);
      if not v_listed <@ p_columns then return p_columns; end if;
    elsif v_table <> p_table then
      -- A view, whose columns may stand in another order.
      return p_columns;
    end if;
    if p_tokens[v_at] = 'overriding' then v_at := v_at + 3; end if;

    continue when p_tokens[v_at] = 'default';
    if p_tokens[v_at] is distinct from 'values' then
      v_supplied := v_supplied || v_listed;
      continue;
    end if;
    loop
      select items, next into v_items, v_at from list_items(p_tokens, v_at + 1);
      -- One item such as (row).* stands for several values.
      v_supplied := array(
        select unnest(v_supplied) union
        select name from unnest(v_listed, v_items) v (name, item)
        where item <> 'default' or (item is null or 'default' = any (v_items)) and '*' = any (p_tokens)
          and cardinality(v_items) < cardinality(v_listed));
      exit when p_tokens[v_at] is distinct from ',';
    end loop;
  end loop;
  return array_remove(v_supplied, null);
end $$;

-- The names that the statement's SET clauses assign to.
create function assigned_columns(p_tokens text[]) returns text[] language plpgsql immutable as $$
declare
  v_assigned text[] := '{}';
  v_start integer;
  v_depth integer;
begin
  foreach v_start in array array_positions(p_tokens, 'set') loop
    v_depth := 0;
    for place in v_start + 1..cardinality(p_tokens) loop
      if v_depth = 0 and (place = v_start + 1 or p_tokens[place - 1] = ',') then
        v_assigned := v_assigned || case p_tokens[place] when '(' then (list_items(p_tokens, place)).items
                                                         else array[p_tokens[place]] end;
      end if;
      -- After a dot, even a reserved word is a name.
      continue when p_tokens[place - 1] = '.';
      v_depth := v_depth + (p_tokens[place] in ('(', '['))::integer - (p_tokens[place] in (')', ']'))::integer;
      exit when v_depth < 0 or v_depth = 0 and p_tokens[place] in ('from', 'where', 'returning')
        and p_tokens[place - 1] <> 'distinct';
    end loop;
  end loop;
  return array(select name_of(token)::text from unnest(v_assigned) token);
end $$;

-- Columns whose default draws on a sequence, chance or the clock. One that reads a setting is in the agent's hands.
-- With p_any_function, so are those that call a user's VOLATILE function, which may only be reading a table.
create function volatile_defaults(p_table regclass, p_with_clock boolean, p_any_function boolean) returns text[]
language plpgsql stable as $$
begin
  return array(
    select a.attname::text
    from pg_attribute a
    join pg_type t on t.oid = a.atttypid
    left join pg_attrdef d on d.adrelid = a.attrelid and d.adnum = a.attnum
    cross join lateral (select coalesce(d.adbin, t.typdefaultbin) as tree) e
    cross join lateral pg_get_expr(e.tree, a.attrelid) source
    where a.attrelid = p_table and a.attnum > 0 and not a.attisdropped and a.attgenerated = ''
      and (a.attidentity <> '' or source !~ '\mcurrent_setting\(' and (
        p_with_clock and source ~ '\m(now\(|(transaction|statement)_timestamp\(|CURRENT_DATE|CURRENT_TIME|LOCALTIME)'
        or exists (
          select from regexp_matches(e.tree::text, ':(?:op)?funcid (\d+)', 'g') m
          where (select provolatile = 'v' and (p_any_function or l.lanname in ('internal', 'c'))
                 from pg_proc p join pg_language l on l.oid = prolang where p.oid = m[1]::oid)))));
end $$;

-- For each generated column, the columns that it is computed from.
create function generated_from(p_table regclass) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_object_agg(a.attname, array(
      select s.attname from pg_attribute s
      where s.attrelid = p_table and d.adbin::text like '%:varattno ' || s.attnum || ' %'))
    from pg_attrdef d join pg_attribute a on a.attrelid = d.adrelid and a.attnum = d.adnum
    where d.adrelid = p_table and a.attgenerated <> '');
end $$;
