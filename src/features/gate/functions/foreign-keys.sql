-- The foreign keys between written tables. They tell where to look for rows, and why a row was changed.

create type foreign_key as (
  child regclass, parent regclass, columns smallint[], parent_columns smallint[],
  on_delete "char", on_update "char", equals oid[]);

create function keys_between(p_tables oid[]) returns foreign_key[] language plpgsql stable as $$
begin
  return array(
    select row(conrelid, confrelid, conkey, confkey, confdeltype, confupdtype, conpfeqop)::foreign_key
    from unnest(p_tables) t, lateral (select * from pg_constraint where conrelid = t and contype = 'f' offset 0) k
    where confrelid = any (p_tables) order by conname);
end $$;

create function keys_between(p_written written[]) returns foreign_key[] language plpgsql stable as $$
begin
  return keys_between(array(select (tally).relation::oid from unnest(p_written)));
end $$;

create function column_names(p_table regclass, p_numbers smallint[]) returns text[] language plpgsql stable as $$
begin
  return array(select (select attname::text from pg_attribute where attrelid = p_table and attnum = number)
               from unnest(p_numbers) number);
end $$;

create function values_at(p_row jsonb, p_columns text[]) returns jsonb language plpgsql immutable strict as $$
begin
  return to_jsonb(array(select p_row ->> name from unnest(p_columns) name));
end $$;

-- A condition on the rows of `t`, and its $5.
create type lookup as (condition text, given jsonb);

-- Finds the rows with p_keys, each an array of values. The planner does best with constants, but private keys stay out of
-- the SQL: the context of an error that can't be caught, such as a timeout, shows it to the agent.
create function lookup_of(p_locators locator[], p_keys jsonb, p_private boolean) returns lookup
language plpgsql stable strict as $$
begin
  return row((
    select case count(*)
      when 1 then min(format('t.%I %s any (%s)', name, equals, list))
      else format('exists (select from unnest(%s) k (%s) where %s)',
                  string_agg(list, ', '), string_agg(quote_ident(name), ', '),
                  string_agg(format('t.%I %s k.%1$I', name, equals), ' and ')) end
    from unnest(p_locators) with ordinality l (name, type, equals, place),
    concat(case when p_private
      then format('array(select (k ->> %s)::%s from jsonb_array_elements($5) k)', place - 1, type)
      else format('%L::%s[]', array(select k ->> (place::integer - 1) from jsonb_array_elements(p_keys) k), type) end) list),
    case when p_private then p_keys end)::lookup;
end $$;

-- For each indexed foreign key between p_table and a table whose rows are known, the lookup that follows it.
create function tied_lookups(p_table regclass, p_keys foreign_key[], p_written written[], p_private boolean)
returns lookup[] language plpgsql stable as $$
begin
  return array(
    select lookup_of(
      array(select row(name, format_type(a.atttypid, a.atttypmod),
                       format('operator(%s.=)', o.oprnamespace::regnamespace))::locator
            from unnest(column_names(p_table, ours), theirs, k.equals) with ordinality c (name, number, equals, place)
            join pg_attribute a on a.attrelid = other and a.attnum = c.number
            join pg_operator o on o.oid = c.equals order by place),
      (select jsonb_agg(distinct values_at(shown, names))
       from unnest(w.changes) c, unnest(array[(c.before).shown, (c.after).shown]) shown where shown is not null),
      p_private)
    from unnest(p_keys) k,
      lateral (values (k.child, k.columns, k.parent, k.parent_columns),
                      (k.parent, k.parent_columns, k.child, k.columns)) s (own, ours, other, theirs),
      column_names(other, theirs) names, unnest(p_written) w
    where own = p_table and (w.tally).relation = other and cardinality(w.changes) > 0
      and exists (select from pg_index where indrelid = p_table and indkey[0] = any (ours)));
end $$;

create function action_name(p_action "char") returns text immutable
return case p_action when 'c' then 'cascade' when 'n' then 'set null' when 'd' then 'set default' end;

create function asks_for(p_target target, p_operation text) returns boolean immutable
return (p_target).stated && array[p_operation, 'merge', case when p_operation <> 'delete' then 'upsert' end];

-- The places of the rows that the statement itself wrote to its table, as the keys of an object. Null unless its
-- RETURNING told them all apart from a trigger's.
create function own_places(p_job job) returns jsonb language plpgsql stable as $$
declare
  v_names text[];
begin
  if p_job.own_rows is null or cardinality(p_job.targets[1].stated) <> 1 then return null; end if;
  v_names := array(select name from unnest((p_job.written[1].shape).locators));
  return (
    select jsonb_object_agg(concat((before).part, (before).place), true)
    from unnest(p_job.written[1].changes), lateral (select coalesce(after, before)) r (image)
    where case v_names when '{ctid}' then jsonb_build_array(quote_literal((image).place))
                       else values_at((image).cells, v_names) end
      in (select to_jsonb(array(select quote_literal(v) from jsonb_array_elements_text(k) v))
          from jsonb_array_elements(p_job.own_rows) k)
    having count(*) = p_job.row_count);
end $$;

-- Marks the changes that p_key's action explains: each row referred to one that the statement, or one of its cascades,
-- deleted or gave another key. What follows from a trigger's write stays the trigger's.
create function with_action(p_child written, p_key foreign_key, p_parent written, p_target target, p_own jsonb)
returns written language plpgsql stable as $$
declare
  v_columns text[] := column_names(p_key.parent, p_key.parent_columns);
  -- A table that refers to itself is marked in one pass, however deep its rows nest.
  v_chain boolean := p_key.child = p_key.parent and exists (select from unnest(p_parent.changes) where action is not null);
  v_fates jsonb := (
    select jsonb_object_agg(values_at((c.before).cells, v_columns)::text, c.operation) from unnest(p_parent.changes) c
    where c.operation <> 'insert' and c.columns && v_columns
      and (c.action is not null or v_chain or asks_for(p_target, c.operation)
           and (p_own ? concat((c.before).part, (c.before).place)) is not false));
begin
  if v_fates is null then return p_child; end if;
  v_columns := column_names(p_key.child, p_key.columns);
  p_child.changes := array(
    select row(c.operation, c.before, c.after, c.columns, c.defaults, c.deferred, c.approximate, c.pinned,
               coalesce(c.action, case when c.columns && v_columns and c.operation = caused then given end))::change
    from unnest(p_child.changes) c,
      lateral (select v_fates ->> values_at((c.before).cells, v_columns)::text offset 0) f (fate),
      action_name(case fate when 'delete' then p_key.on_delete when 'update' then p_key.on_update end) given,
      lateral (select case when (fate, given) = ('delete', 'cascade') then 'delete' else 'update' end) o (caused));
  return p_child;
end $$;

-- Follows the foreign keys outwards from the statement's tables, for as long as that explains more rows.
create function with_actions(p_job job) returns written[] language plpgsql stable as $$
declare
  v_written written[] := p_job.written;
  v_targets target[] := p_job.targets;
  v_own jsonb := own_places(p_job);
  v_keys foreign_key[] := keys_between(v_written);
  v_tables regclass[] := array(select (tally).relation from unnest(v_written));
  v_queue regclass[] := array(select relation from unnest(v_targets) where relation = any (v_tables));
  v_key foreign_key;
  v_at integer;
  v_child written;
begin
  while cardinality(v_queue) > 0 loop
    for v_key in
      select * from unnest(v_keys)
      where parent = v_queue[1] and coalesce(action_name(on_delete), action_name(on_update)) is not null
    loop
      v_at := array_position(v_tables, v_key.child);
      v_child := with_action(v_written[v_at], v_key, v_written[array_position(v_tables, v_key.parent)],
                             (select t from unnest(v_targets) t where t.relation = v_key.parent),
                             case when v_key.parent = v_tables[1] then v_own end);
      if (select count(action) from unnest(v_child.changes)) > (select count(action) from unnest(v_written[v_at].changes))
      then
        v_written[v_at] := v_child;
        v_queue := v_queue || v_key.child;
      end if;
    end loop;
    v_queue := v_queue[2:];
  end loop;
  return v_written;
end $$;

-- Where the rows couldn't be read: the action that would explain an operation, given what else was counted.
create function likely_action(p_table regclass, p_operation text, p_written written[]) returns text
language plpgsql stable as $$
begin
  return (
    select action_name(action)
    from unnest(keys_between(p_written)) k join unnest(p_written) w on (w.tally).relation = k.parent,
    lateral (values (k.on_delete, (w.tally).deleted, case k.on_delete when 'c' then 'delete' else 'update' end, 1),
                    (k.on_update, (w.tally).updated, 'update', 2)) a (action, parents, operation, rank)
    where k.child = p_table and action in ('c', 'n', 'd') and parents > 0 and operation = p_operation
    order by rank limit 1);
end $$;
