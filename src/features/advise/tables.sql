-- What the advice needs of each table that a plan scans. A partition is indexed through the table at its root.
select
  c.schema,
  c.relname as name,
  root.oid::text as root,
  format('%I.%I', root.schema, root.relname) as path,
  -- Until a table is analyzed, its size is all that is known.
  case when c.reltuples < 0 then /* if unanalyzed_tables */ pg_relation_size(c.oid) / 64 /* else unanalyzed_tables: 0 */ else c.reltuples end::float8 as rows,
  root.oid <> c.oid as is_part,
  c.reltuples >= 0 as is_analyzed,
  (
    select json_agg(json_build_object(
      'name', a.attname,
      'quoted', quote_ident(a.attname),
      'type', t.typname,
      'category', t.typcategory,
      'width', s.avg_width,
      'distinct', case when s.n_distinct < 0 then -s.n_distinct * c.reltuples else s.n_distinct end,
      'rarest', s.common[cardinality(s.common)],
      'lowest', s.bounds[2],
      'highest', s.bounds[cardinality(s.bounds) - 1]
    ))
    from attribute a
    join pg_type t on t.oid = a.atttypid
    left join lateral (
      select avg_width, n_distinct, most_common_vals::text::text[] as common, histogram_bounds::text::text[] as bounds
      from pg_stats where (schemaname, tablename, attname, inherited) = (c.schema, c.relname, a.attname, false)
    ) s on true
    where a.attrelid = c.oid
  ) as columns,
  (
    select coalesce(json_agg(json_build_object(
      'method', amname,
      'is_unique', i.indisunique,
      'predicate', pg_get_expr(i.indpred, i.indrelid),
      'keys', (
        select json_agg(json_build_object(
          'sql', pg_get_indexdef(i.indexrelid, key, false),
          'is_descending', i.indoption[key - 1] & 1 = 1,
          'is_nulls_first', i.indoption[key - 1] & 2 = 2,
          'is_for_patterns', (select opcname like '%pattern_ops' from pg_opclass where oid = i.indclass[key - 1])
        ) order by key)
        from generate_series(1, i.indnkeyatts) key
      )
    )), '[]')
    from pg_index i join pg_class x on x.oid = i.indexrelid join pg_am m on m.oid = x.relam
    where i.indrelid = c.oid and i.indisvalid
  ) as indexes
from asked
cross join jsonb_to_recordset(asked.rest -> 'tables') scanned(schema name, name name)
join class c on (c.schema, c.relname) = (scanned.schema, scanned.name)
join class root on root.oid = coalesce(
  pg_partition_root(c.oid),
  -- An extension's chunk is indexed through the table that it inherits from.
  (select inhparent from pg_inherits where inhrelid = c.oid and c.oid in (table of_extension) and inhseqno = 1),
  c.oid
)
where c.relkind in ('r', 'm') and not root.is_system and root.schema <> 'agent_gate_internal' and root.oid not in (table of_extension)
