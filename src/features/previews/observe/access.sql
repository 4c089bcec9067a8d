-- One Access of search.ts for each table in $1: how this role can read the rows that it stores.
select c.oid::text, n.nspname::text as schema, c.relname::text as name,
  (:size) / current_setting('block_size')::int as blocks,
  has_schema_privilege(n.oid, 'usage') and has_table_privilege(c.oid, 'select') as "isDirect",
  through.oid::text as through, has_table_privilege(through.oid, 'update') as "mayLock",
  to_json(array(
    with recursive line(oid, height) as (
      select c.oid, 0 union select inhparent, height + 1 from line join pg_inherits on inhrelid = line.oid
    ) select oid::text from line order by height desc)) as lineage,
  exists (select from pg_depend where (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e')) as "isManaged",
  row_security_active(c.oid) or row_security_active(through.oid) as "isSecured"
from pg_class c join pg_namespace n on n.oid = c.relnamespace
left join lateral (
  with recursive line(oid, height) as (
    select c.oid, 0 union select inhparent, height + 1 from line join pg_inherits on inhrelid = line.oid
  )
  select a.oid from line, lateral (select * from pg_class where oid = line.oid offset 0) a
  where has_schema_privilege(a.relnamespace, 'usage') and has_table_privilege(a.oid, 'select')
    -- A parent that lacks some of the columns would hide changes.
    and not exists (
      select attname from pg_attribute where attrelid = c.oid and not attisdropped
      except select attname from pg_attribute where attrelid = a.oid)
  order by case when c.relispartition then -height else height end limit 1
) through on true
where c.oid = any($1::oid[])
