-- These take the names of the catalogs, so a query that doesn't write `pg_catalog.` before one can't see what is absent.
pg_attribute as not materialized (
  select tableoid, * from pg_catalog.pg_attribute
  where attrelid not in (table absent) and (attrelid, attnum) not in (table absent_column)
),
pg_attrdef as not materialized (
  select tableoid, * from pg_catalog.pg_attrdef
  where oid not in (table absent)
    -- Before PostgreSQL 15, a generated column's expression has no dependencies of its own.
    and not exists (
      select from pg_catalog.pg_depend
      where (classid, objid, objsubid, refobjid) = ('pg_class'::regclass, adrelid, adnum, adrelid)
        and (refobjid, refobjsubid) in (table absent_column)
    )
),
pg_index as not materialized (select * from pg_catalog.pg_index where indexrelid not in (table absent)),
pg_sequence as not materialized (select * from pg_catalog.pg_sequence where seqrelid not in (table absent)),
pg_foreign_table as not materialized (select * from pg_catalog.pg_foreign_table where ftrelid not in (table absent)),
pg_inherits as not materialized (
  select * from pg_catalog.pg_inherits where inhrelid not in (table absent) and inhparent not in (table absent)
),
pg_depend as not materialized (
  select * from pg_catalog.pg_depend
  where objid not in (table absent) and refobjid not in (table absent)
    and (objid, objsubid) not in (table absent_column) and (refobjid, refobjsubid) not in (table absent_column)
),
-- Each column of a partition key depends on its table.
pg_partitioned_table as not materialized (
  select * from pg_catalog.pg_partitioned_table
  where partrelid not in (table absent) and not exists (
    select from pg_catalog.pg_depend
    where (classid, objid, refobjid, deptype) = ('pg_class'::regclass, partrelid, partrelid, 'i')
      and (objid, objsubid) in (table absent_column)
  )
),
pg_trigger as not materialized (
  select tableoid, * from pg_catalog.pg_trigger
  where oid not in (table absent) and not exists (
    select from convert_from(regexp_replace(encode(tgargs, 'escape'), '\\\\|\\000', ' ', 'g')::bytea, getdatabaseencoding()) arguments
    where names_absent(arguments)
  )
),
pg_description as not materialized (
  select * from pg_catalog.pg_description
  where objoid not in (table absent) and (objoid, objsubid) not in (table absent_column)
    and (objoid < 16384 or not names_absent(description))
),
pg_publication_tables as not materialized (
  select t.* from pg_catalog.pg_publication_tables t
  join pg_catalog.pg_namespace n on nspname = schemaname
  join pg_catalog.pg_class c on (relnamespace, relname) = (n.oid, tablename)
  where c.oid not in (table absent) and c.oid not in (select relation from absent_column)
),
pg_stats as not materialized (
  select
    schemaname, tablename, attname, inherited, null_frac,
    -- Of a computed column, it would tell how many values differ only in case, or in where their parts meet.
    case when (schemaname, tablename, attname) not in (
      select nspname, relname, a.attname
      from concealed, jsonb_array_elements(facts -> 'uncounted') uncounted
      join pg_catalog.pg_attribute a on (attrelid, attnum) = ((uncounted ->> 0)::oid, (uncounted ->> 1)::int2)
      join pg_catalog.pg_class c on c.oid = attrelid
      join pg_catalog.pg_namespace n on n.oid = relnamespace
    ) then n_distinct end as n_distinct,
    case when is_clear then avg_width end as avg_width,
    case when is_clear then most_common_vals::text end as most_common_vals,
    case when is_clear then most_common_freqs end as most_common_freqs,
    case when is_clear then histogram_bounds::text end as histogram_bounds
  from pg_catalog.pg_stats, lateral (
    select (schemaname, tablename, attname) not in (
      select nspname, relname, a.attname
      from pg_catalog.pg_class c
      join pg_catalog.pg_namespace n on n.oid = relnamespace
      join pg_catalog.pg_attribute a on attrelid = c.oid
      where c.oid = any (array(table private_relation))
        and (c.oid in (table refused_relation) or (attrelid, attnum) in (select relation, position from private_column))
    ) as is_clear
  ) judged
)
