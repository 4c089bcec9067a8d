-- The readings of a name that are in pg_class, in their order. A reading without a schema goes by the search path.
-- An index, a sequence or a composite type has no kind, and comes last.
select
  r.oid::text,
  pg_partition_root(r.oid)::oid::text as root,
  r.oid::regclass::text as path,
  quote_ident(r.relname) as alias,
  r.schema,
  r.relname as name,
  (select kind from relation where oid = r.oid),
  r.comment
from asked
cross join rows from (jsonb_to_recordset(asked.rest -> 'readings') as (database name, schema name, name name)) with ordinality reading
join class r on r.relname = reading.name
  and case
    when reading.schema is null then pg_table_is_visible(r.oid)
    when reading.schema = 'pg_temp' then r.relnamespace = pg_my_temp_schema()
    else r.schema = reading.schema
  end
where reading.database is null or reading.database = current_database()
order by r.relkind not in ('r', 'p', 'f', 'v', 'm'), reading.ordinality
