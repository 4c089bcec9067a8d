select
  r.schema,
  r.relname as name,
  r.kind,
  r.estimated_rows,
  case when r.relkind = 'p' then cardinality(r.family) - 1 end as partitions,
  case when r.relispartition then (select inhparent::regclass::text from pg_inherits where inhrelid = r.oid) end as partition_of,
  r.comment
from listed r
where r.relkind in ('r', 'p', 'f')
order by r.schema, r.relname
