-- The tables called by the names in $1, in any schema. A partition is indexed through the table at its root.
select c.relname as name, n.nspname as schema, pg_catalog.pg_table_is_visible(c.oid) as is_visible,
  -- Until a table is analyzed, its size is all that is known.
  case
    when c.reltuples < 0 then /* if unanalyzed_tables */ pg_catalog.pg_relation_size(c.oid) / 64 /* else unanalyzed_tables: 0 */
    else c.reltuples
  end::float8 as rows,
  root.oid::pg_catalog.regclass::text as root,
  root.relkind in ('r', 'm') and root.relpersistence <> 't' as concurrently,
  root.relkind = 'p' and root.relpersistence <> 't' as is_partitioned,
  (
    select pg_catalog.json_agg(pg_catalog.json_build_object(
      'name', attname,
      'quoted', pg_catalog.quote_ident(attname),
      'is_varchar', atttypid = 'pg_catalog.varchar'::pg_catalog.regtype))
    from pg_catalog.pg_attribute
    where attrelid = c.oid and attnum > 0 and not attisdropped and n.nspname <> 'pg_catalog'
  ) as columns,
  (
    select pg_catalog.json_agg(array(
      select pg_catalog.pg_get_indexdef(indexrelid, key, true) from pg_catalog.generate_series(1, indnkeyatts) key))
    from pg_catalog.pg_index
    where indrelid = c.oid and indisvalid and indpred is null
  ) as indexes
from pg_catalog.pg_class c
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
join pg_catalog.pg_class root on root.oid = coalesce(pg_catalog.pg_partition_root(c.oid), c.oid)
where c.relname = any (array(select pg_catalog.json_array_elements_text($1))::pg_catalog.name[])
  and c.relkind in ('r', 'm') and not pg_catalog.pg_is_other_temp_schema(n.oid)
