-- Counting every row that a statement writes, by any path. The transaction's own locks name the tables, however many
-- there are besides, and the server's counters give the rows.

-- The counters also hold what this session's earlier transactions wrote, so only a difference means anything.
create function counters(p_tables oid[]) returns tally[] language plpgsql as $$
begin
  return array(
    select distinct row(relation, inserted, updated, deleted)::tally
    from (select relation, pg_stat_get_xact_tuples_inserted(relation), pg_stat_get_xact_tuples_updated(relation),
                 pg_stat_get_xact_tuples_deleted(relation)
          from (select unnest(p_tables)) t (relation) offset 0) c (relation, inserted, updated, deleted)
    where inserted + updated + deleted > 0 order by 1);
end $$;

-- PostgreSQL's, whose locks aren't kept, and the gate's own. IMMUTABLE, so that a session lists them once.
create function catalogs() returns oid[] language plpgsql immutable as $$
begin
  return array(
    select oid from pg_class where oid < 16384 and relkind = 'r'
    union all
    select objid from pg_depend where classid = 'pg_class'::regclass and refclassid = 'pg_namespace'::regclass
      and refobjid = 'agent_gate_internal'::regnamespace);
end $$;

-- Every run updates `states`, so this changes with each one.
create function counters_mark(p_tables oid[]) returns text language plpgsql as $$
begin
  return hashtext(concat(pg_stat_get_xact_tuples_updated('states'::regclass), counters(p_tables)));
end $$;

-- Which tables a statement will write isn't known until it has run, so those that a backend has written are remembered.
-- The mark tells whether a run went unremembered, as one does that is rolled back. A lost entry only costs time.
create function remember_counted(p_tables oid[]) returns void language plpgsql as $$
declare
  v_tables oid[] := array(select distinct unnest(p_tables));
  v_mark text := case when p_tables is null then '' else counters_mark(v_tables) end;
begin
  update counted set (at, tables, mark) = (clock_timestamp(), v_tables, v_mark)
  where ctid = (select ctid from counted where pid = pg_backend_pid() limit 1 for update skip locked);
  if found then return; end if;
  delete from counted
  where ctid = any (array(select ctid from counted where at < now() - interval '1 minute' for update skip locked));
  insert into counted values (pg_backend_pid(), clock_timestamp(), v_tables, v_mark);
end $$;

-- The tables whose counters may hold earlier writes.
create function counted_tables() returns oid[] language plpgsql as $$
begin
  if pg_stat_get_xact_tuples_updated('states'::regclass) = 0 then return '{}'; end if;
  return coalesce(
    (select tables from counted where pid = pg_backend_pid() and mark = counters_mark(tables) limit 1),
    all_counted_tables());
end $$;

create function all_counted_tables() returns oid[] language plpgsql as $$
begin
  return array(select relation::oid from unnest(counters(array(select oid from pg_class where relkind in ('r', 'm'))))
               where relation <> all (catalogs()));
end $$;

create function write_locked() returns oid[] language plpgsql as $$
begin
  return array(
    select distinct relation from pg_lock_status()
    where pid = pg_backend_pid() and locktype = 'relation' and mode not in ('AccessShareLock', 'RowShareLock')
      and relation <> all (catalogs()));
end $$;

create function check_countable(p_locked oid[]) returns void language plpgsql as $$
declare
  v_table record;
begin
  if not current_setting('track_counts')::boolean then
    perform refuse('uncountable', 'code that the statement ran turned track_counts off');
  end if;
  for v_table in
    select c.* from unnest(p_locked) l, lateral (
      select oid, relkind, relam from pg_class where oid = l and relkind in ('r', 'm', 'f') offset 0) c
  loop
    if v_table.relkind = 'f' then
      perform refuse('foreign_table', 'rows written to a foreign table can''t be counted: %s', table_name(v_table.oid));
    elsif v_table.relam <> 2 then
      perform refuse('uncountable', 'rows written to %s can''t be counted: it isn''t stored as a heap',
                     table_name(v_table.oid));
    end if;
  end loop;
  -- TimescaleDB keeps a batch of up to 1000 rows in one row of another table.
  if exists (select from pg_type where typname = 'compressed_data') and exists (
    select from unnest(p_locked) l, lateral (select atttypid from pg_attribute where attrelid = l offset 0) a
    where a.atttypid in (select oid from pg_type where typname = 'compressed_data'))
  then
    perform refuse('uncountable', 'the statement reaches compressed chunks of a hypertable, whose rows can''t be '
                                  'counted; keep it to a range of time that isn''t compressed');
  end if;
end $$;

-- A partition or child counts under the target that it belongs to. Any other partition counts under its root, and any
-- other child under the table through which it was written.
create function counted_under(p_table regclass, p_targets oid[], p_locked oid[]) returns regclass
language plpgsql stable as $$
begin
  if p_table = any (p_targets) then return p_table; end if;
  return (
    with recursive line (relation, height) as (
      select p_table::oid, 0
      union
      select i.inhparent, height + 1
      from line, lateral (select inhparent from pg_inherits where inhrelid = relation offset 0) i)
    select relation from line
    order by relation = any (p_targets) desc, relation = pg_partition_root(p_table) desc,
             relation = any (p_locked) desc, height desc limit 1);
end $$;

create function column_count(p_table regclass) returns bigint language plpgsql stable as $$
begin
  return (select count(*) from pg_attribute where attrelid = p_table and attnum > 0 and not attisdropped);
end $$;

create function counters_before(p_job job) returns tally[] language plpgsql as $$
begin
  return counters(catalogs() || p_job.counted || array(select relation::oid from unnest(p_job.targets)));
end $$;

-- What users' tables have had written since p_before, the targets first. A write to a catalog other than p_catalogs is
-- refused: that is how a TRUNCATE, a GRANT or a large object shows, however deep in a function it lies.
create function written_since(p_before tally[], p_targets target[], p_catalogs name[] default '{}') returns written[]
language plpgsql as $$
declare
  v_targets oid[] := array(select relation::oid from unnest(p_targets));
  v_locked oid[] := write_locked();
  v_tallies tally[] := array(
    select row(relation, sum(sign * inserted), sum(sign * updated), sum(sign * deleted))::tally
    from (select *, 1 as sign from unnest(counters(v_locked || catalogs()))
          union all select *, -1 from unnest(p_before)) c
    group by relation having sum(sign * (inserted + updated + deleted)) > 0);
  v_refused text;
begin
  select string_agg(table_name(t.relation), ', ') into v_refused from unnest(v_tallies) t
  where t.relation = any (catalogs()) and (select relname from pg_class where oid = t.relation) <> all (p_catalogs);
  if v_refused is not null then
    perform refuse('catalog', 'the statement, or code that it ran, changed more than rows: it wrote to %s', v_refused);
  end if;
  perform check_countable(v_locked);

  -- A child with columns of its own is read apart from its parent.
  return array(
    select row(row(read_as, sum(inserted), sum(updated), sum(deleted))::tally, array_agg(relation::oid), under,
               null, 'unreadable', false, '{}', '{}', '{}')::written
    from unnest(v_tallies) t, counted_under(t.relation, v_targets, v_locked) under,
      lateral (select case when relation = under or column_count(relation) = column_count(under) then under
                           else relation end) r (read_as)
    where relation <> all (catalogs()) and (select relkind from pg_class where oid = relation) in ('r', 'm')
    group by read_as, under order by array_position(v_targets, under::oid), read_as <> under, read_as::text);
end $$;

create function fire_deferred(p_search_path text) returns void language plpgsql set search_path from current
set plan_cache_mode = auto as $$
begin
  perform set_config('search_path', p_search_path, true);
  set constraints all immediate;
end $$;

-- The same, once no trigger is left to fire at the commit. One that has fired may have deferred others again, so they
-- are fired until a round writes nothing, or the row limit is passed.
create function written_in_the_end(p_job job, p_before tally[], p_catalogs name[] default '{}') returns written[]
language plpgsql as $$
declare
  v_written written[];
  v_rows bigint := 0;
begin
  loop
    v_written := written_since(p_before, p_job.targets, p_catalogs);
    exit when p_job.is_followed or total_of(v_written) not between v_rows + 1 and p_job.max_rows or not exists (
      select from unnest(v_written) w, unnest(w.parts) part,
        lateral (select from pg_trigger where tgrelid = part and tgdeferrable and tgfoid >= 16384 offset 0) t);
    v_rows := total_of(v_written);
    perform fire_deferred(p_job.search_path);
  end loop;
  return v_written;
end $$;

-- A row that moves between partitions is counted as a delete and an insert. This makes it the one update that it is.
-- The statement's own count, where it is known, keeps real deletes and inserts from being taken for moves.
create function without_moves(p_tally tally, p_statement_rows bigint) returns tally language plpgsql immutable as $$
declare
  v_moved bigint := greatest(0, least(p_tally.inserted, p_tally.deleted, p_statement_rows - p_tally.updated,
                                      p_tally.inserted + p_tally.updated + p_tally.deleted - p_statement_rows));
begin
  return row(p_tally.relation, p_tally.inserted - v_moved, p_tally.updated + v_moved, p_tally.deleted - v_moved);
end $$;

create function total_of(p_written written[]) returns bigint language plpgsql immutable as $$
declare
  v_table written;
  v_total bigint := 0;
begin
  foreach v_table in array p_written loop
    v_total := v_total + (v_table.tally).inserted + (v_table.tally).updated + (v_table.tally).deleted;
  end loop;
  return v_total;
end $$;
