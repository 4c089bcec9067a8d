-- Reading back every row that was counted. The count proves a cheap guess complete, so a table is scanned only when
-- no guess is. All of these are STABLE on purpose: see the functions that find row images.

-- Where pg_relation_size is revoked, the size at the last vacuum.
create function size_of(p_relation regclass) returns bigint language plpgsql stable as $$
begin
  if has_function_privilege('pg_relation_size(regclass, text)', 'execute') then
    return pg_relation_size(p_relation, 'main');
  end if;
  return (select relpages * current_setting('block_size')::bigint from pg_class where oid = p_relation);
end $$;

-- Where appended rows tend to be: under the highest keys, or on the last pages. Others may be appending too.
create function newest_lookups(p_table written, p_source regclass) returns lookup[] language plpgsql stable as $$
declare
  v_rows bigint := (p_table.tally).inserted;
  v_pages bigint;
begin
  if v_rows = 0 then return '{}'; end if;
  v_pages := size_of(p_source) / current_setting('block_size')::integer;
  return array(select row(condition, null)::lookup from unnest(array[
    (select format('t.ctid = any (array(select n.ctid from %s n order by %s limit %s))',
                   p_source, string_agg(format('n.%I desc', name), ', '), v_rows + 100)
     from unnest((p_table.shape).key) name having count(*) > 0),
    case when v_pages > 0 then format('t.ctid >= ''(%s,0)''', greatest(v_pages - v_rows - 100, 0)) end]) condition);
end $$;

create function size_with_children(p_table regclass) returns numeric language plpgsql stable as $$
begin
  return (
    with recursive family (relation) as (
      select p_table::oid union select inhrelid from pg_inherits join family on inhparent = relation)
    select sum(size_of(relation)) from family);
end $$;

create function merged(p_some image[], p_others image[]) returns image[] language plpgsql immutable as $$
begin
  if cardinality(p_some) = 0 then return p_others; end if;
  return array(select distinct on (part, place) i from unnest(p_some || p_others) i);
end $$;

create function is_all(p_tally tally, p_olds image[], p_news image[]) returns boolean immutable
return cardinality(p_olds) = (p_tally).updated + (p_tally).deleted
   and cardinality(p_news) = (p_tally).inserted + (p_tally).updated;

create function found_rows(p_job job, p_table written, p_source regclass, p_lookups lookup[],
                           out olds image[], out news image[], out state text) language plpgsql stable as $$
declare
  v_tally tally := p_table.tally;
  v_lookup lookup;
  v_found record;
begin
  olds := '{}';
  news := '{}';
  state := 'read';
  foreach v_lookup in array p_lookups loop
    continue when v_lookup.condition is null;
    p_job.given := v_lookup.given;
    begin
      v_found := touched_rows(p_job, p_table, p_source, v_lookup.condition);
    exception when data_exception or syntax_error_or_access_rule_violation then
      -- Not every key can be written as a literal.
      continue;
    end;
    olds := merged(olds, v_found.olds);
    news := merged(news, v_found.news);
    if is_all(v_tally, olds, news) then return; end if;
  end loop;

  -- An approval needs every row. Merely to show them is not worth a scan of a large table.
  if not p_job.pin and size_with_children(p_source) > 16 * 1024 * 1024 then
    state := 'skipped';
    return;
  end if;
  select * into olds, news from touched_rows(p_job, p_table, p_source, 'true');
  -- A row written twice is counted twice and found once, and an insert that was rolled back is only counted. But an
  -- old version that is missing was made by another transaction after our snapshot.
  state := case when is_all(v_tally, olds, news) then 'read'
                when row_security_active(p_source) then 'unreadable'
                when cardinality(news) - cardinality(olds) > v_tally.inserted - v_tally.deleted then 'raced'
                else 'read' end;
end $$;

-- The columns that a volatile default filled in the rows that the statement inserted.
create function unpinned_defaults(p_job job, p_table written) returns text[] language plpgsql stable as $$
declare
  v_tally tally := p_table.tally;
begin
  if v_tally.inserted = 0 or p_job.keep and not p_job.pin then return '{}'; end if;
  if not exists (select from unnest(p_job.targets) where relation = v_tally.relation) then return '{}'; end if;
  -- Beside a delete, an insert into a partition may be an updated row that moved, whose values are the statement's.
  if v_tally.deleted > 0 and pg_partition_root(v_tally.relation) is not null then return '{}'; end if;
  -- Beside an update, the row that looks new may be an old one that gave its key to the new one. A sequence or chance
  -- exposes that, as drift in the row that looks old. The clock need not.
  return array(
    select unnest(volatile_defaults(v_tally.relation, v_tally.updated = 0, p_job.digest_version is not distinct from 1))
    except select unnest(p_table.supplied));
end $$;

-- Null if the current user can't read the table. The gate's owner never does so under a policy, which would run with
-- its rights on the agent's search_path.
create function source_of(p_table written, p_private boolean) returns regclass language plpgsql stable as $$
declare
  v_source regclass;
begin
  -- A single partition is cheaper to search than all of them.
  foreach v_source in array array[case when cardinality(p_table.parts) = 1 then p_table.parts[1] end,
                                  (p_table.tally).relation] loop
    if can_read(v_source) and not (p_private and row_security_active(v_source))
       and (v_source = (p_table.tally).relation or not row_security_active(v_source)) then
      return v_source;
    end if;
  end loop;
  return null;
end $$;

-- The owner doesn't stand in for the executor on a table that the agent has made, and whose indexes' expressions it
-- chose, or on one that the statement writes itself without the right to read it.
create function is_for_owner(p_job job, p_table regclass) returns boolean language plpgsql stable as $$
begin
  return (select relowner from pg_class where oid = p_table) <> p_job.executor
    and (p_job.by_owner is true or has_table_privilege(p_job.executor::oid, p_table, 'select')
         or not exists (select from unnest(p_job.targets) where relation = p_table and stated <> '{}'));
end $$;

-- Fills in the changes of each table that is still unread and that the current user can read. p_keys are those that
-- the statement returned.
create function read_back(p_job job, p_keys jsonb, p_private boolean) returns written[] language plpgsql stable as $$
declare
  v_written written[] := p_job.written;
  v_tables regclass[] := array(select (tally).relation from unnest(v_written));
  v_left regclass[] := array(select (tally).relation from unnest(v_written) where state = 'unreadable');
  v_keys foreign_key[] := case when cardinality(v_written) > 1 then keys_between(v_written) else '{}' end;
  v_next regclass := v_left[1];
  v_table written;
  v_source regclass;
  v_found record;
begin
  p_job.written := null;
  while v_next is not null loop
    v_table := v_written[array_position(v_tables, v_next)];
    v_source := source_of(v_table, p_private);
    if v_source is not null and (not p_private or is_for_owner(p_job, v_next)) then
      v_found := found_rows(p_job, v_table, v_source, case
        when v_next = p_job.targets[1].relation then array[lookup_of((v_table.shape).locators, p_keys, p_private)] end
        || case when v_keys <> '{}' then tied_lookups(v_next, v_keys, v_written, p_private) end
        || newest_lookups(v_table, v_source));
      v_table.state := v_found.state;
      v_table.private := p_private;
      v_table.changes := '{}';
      if v_found.state = 'read' or cardinality(v_found.news) - cardinality(v_found.olds)
                                   = (v_table.tally).inserted - (v_table.tally).deleted then
        v_table.changes := changes_of(v_table.shape, v_table.tally, v_found.olds, v_found.news,
                                      unpinned_defaults(p_job, v_table));
      end if;
      v_written[array_position(v_tables, v_next)] := v_table;
    end if;

    v_left := array_remove(v_left, v_next);
    exit when v_left = '{}';
    v_next := coalesce((
      select t from unnest(v_left) t, unnest(v_keys) k
      where t = k.child and k.parent <> all (v_left) or t = k.parent and k.child <> all (v_left) limit 1), v_left[1]);
  end loop;
  return v_written;
end $$;
