-- The types in $1 and every type that they are made of.
with recursive wanted(oid) as (
  select unnest($1::oid[])
  union
  select part.oid
  from wanted
  join pg_type t using (oid)
  cross join lateral (
    select t.typbasetype
    union all select t.typelem
    union all select rngsubtype from pg_range where t.oid in (rngtypid, rngmultitypid)
    union all select atttypid from pg_attribute where attrelid = t.typrelid and attnum > 0
  ) part(oid)
)
select
  t.oid::int8 as oid,
  t.typname as name,
  t.typdelim as delimiter,
  t.typcategory as category,
  (select rngsubtype::int8 from pg_range where t.oid in (rngtypid, rngmultitypid)) as subtype,
  nullif(t.typbasetype, 0)::int8 as base,
  case when t.typsubscript = 'array_subscript_handler'::regproc then t.typelem::int8 end as element,
  case when t.typrelid <> 0 then array(
    select json_build_object('name', attname, 'type', atttypid::int8)
    from pg_attribute
    where attrelid = t.typrelid and attnum > 0 and not attisdropped
    order by attnum
  ) end as fields
from pg_type t
where t.oid = any (array(select oid from wanted))
