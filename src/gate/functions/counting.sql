-- Counting every row that a statement writes, by any path, from the server's own counters.

create type tally as (relation regclass, inserted bigint, updated bigint, deleted bigint);

-- The counters also hold what this session's earlier transactions wrote, so only a difference means anything.
create function counters() returns tally[] language plpgsql as $$
begin
  return array(
    select row(oid, pg_stat_get_xact_tuples_inserted(oid), pg_stat_get_xact_tuples_updated(oid),
               pg_stat_get_xact_tuples_deleted(oid))::tally
    from pg_class
    where relkind in ('r', 'm') and (pg_stat_get_xact_tuples_inserted(oid) <> 0
      or pg_stat_get_xact_tuples_updated(oid) <> 0 or pg_stat_get_xact_tuples_deleted(oid) <> 0));
end $$;

-- A partition or child counts under the target that it belongs to; any other partition under its root.
create function counted_under(p_table regclass, p_targets regclass[]) returns regclass language plpgsql stable as $$
begin
  if p_table = any (p_targets) then return p_table; end if;
  return coalesce(
    (with recursive line (relation) as (
       select p_table::oid union select i.inhparent from pg_inherits i join line on i.inhrelid = line.relation)
     select relation from line where relation = any (p_targets::oid[]) limit 1),
    pg_partition_root(p_table), p_table);
end $$;

-- What users' tables have had written since p_before. A write to a catalog other than p_catalogs is refused: that is
-- how a TRUNCATE, a GRANT or a large object shows, however deep in a function it lies.
create function written_since(p_before tally[], p_targets target[], p_catalogs name[] default '{}') returns tally[]
language plpgsql as $$
declare
  v_targets regclass[] := array(select relation from unnest(p_targets));
  v_written tally[];
  v_refused text;
begin
  select array_agg(row(relation, inserted, updated, deleted)::tally order by relation) filter (where not internal),
         string_agg(table_name(relation), ', ') filter (where internal and not allowed)
  into v_written, v_refused
  from (
    select counted_under(a.relation, v_targets) as relation, sum(a.inserted - coalesce(b.inserted, 0)) as inserted,
           sum(a.updated - coalesce(b.updated, 0)) as updated, sum(a.deleted - coalesce(b.deleted, 0)) as deleted
    from unnest(counters()) a left join unnest(p_before) b on b.relation = a.relation
    where a is distinct from b group by 1) w,
  lateral (
    select c.relnamespace in ('pg_catalog'::regnamespace, 'agent_gate_internal'::regnamespace) as internal,
           c.relname = any (p_catalogs) as allowed
    from pg_class c where c.oid = w.relation offset 0) c;
  if v_refused is not null then
    perform refuse('catalog', 'the statement, or code that it ran, changed more than rows: it wrote to %s', v_refused);
  end if;

  if exists (select from pg_foreign_table) then
    select string_agg(table_name(l.relation), ', ') into v_refused
    from pg_locks l join pg_foreign_table f on f.ftrelid = l.relation
    where l.pid = pg_backend_pid() and l.mode in ('RowExclusiveLock', 'AccessExclusiveLock');
    if v_refused is not null then
      perform refuse('foreign_table', 'rows written to a foreign table can''t be counted: %s', v_refused);
    end if;
  end if;
  return coalesce(v_written, '{}');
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

create function operations_of(p_tally tally) returns table (operation text, row_count bigint) language sql immutable
begin atomic
  values ('insert', (p_tally).inserted), ('update', (p_tally).updated), ('delete', (p_tally).deleted);
end;

-- The foreign key action that explains an operation on a table, given what else was written; else the operation.
create function action_behind(p_table regclass, p_operation text, p_written tally[]) returns text
language plpgsql stable as $$
begin
  return coalesce((
    select case action when 'c' then 'cascade' when 'n' then 'set null' else 'set default' end
    from pg_constraint k join unnest(p_written) parent on parent.relation = k.confrelid,
    lateral (values (k.confdeltype, parent.deleted, case k.confdeltype when 'c' then 'delete' else 'update' end, 1),
                    (k.confupdtype, parent.updated, 'update', 2)) a (action, parents, operation, rank)
    where k.conrelid = p_table and action in ('c', 'n', 'd') and parents > 0 and operation = p_operation
    order by rank, k.conname limit 1), p_operation);
end $$;

-- All that was written beyond p_own, as an effect's cascades.
create function cascades_of(p_written tally[], p_own tally) returns jsonb language plpgsql stable as $$
begin
  return (
    select coalesce(jsonb_agg(jsonb_build_object(
      'table', table_name(w.relation), 'action', action_behind(w.relation, o.operation, p_written),
      'operation', o.operation, 'row_count', o.row_count - coalesce(own.row_count, 0))
      order by table_name(w.relation), o.operation), '[]')
    from unnest(p_written) w cross join operations_of(w) o
    left join operations_of(p_own) own on own.operation = o.operation and w.relation = p_own.relation
    where o.row_count > coalesce(own.row_count, 0));
end $$;

create function total_of(p_written tally[]) returns bigint language plpgsql immutable as $$
begin
  return (select coalesce(sum(inserted + updated + deleted), 0) from unnest(p_written));
end $$;

create function digest_of(p_text text) returns text stable return encode(sha256(convert_to(p_text, 'UTF8')), 'hex');
