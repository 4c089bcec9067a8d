-- The columns that a likely key may start or end at: a table's own key, and those named like an id or like such a key.
with plain as materialized (
  select
    r.oid, r.relnamespace, r.relname, a.attname, a.attnotnull,
    case
      when t.base in ('int2'::regtype, 'int4'::regtype, 'int8'::regtype, 'numeric'::regtype) then 0
      when t.base in ('varchar'::regtype, 'bpchar'::regtype) then 'text'::regtype::oid
      else t.base
    end as type,
    a.attnum, k.is_primary
  from relation r
  join attribute a on a.attrelid = r.oid
  cross join lateral (select coalesce(nullif(typbasetype, 0), oid) as base from pg_type where oid = a.atttypid) t
  left join (
    select indrelid, keys[1] as attnum, bool_or(indisprimary) as is_primary from index where is_key and indnkeyatts = 1 group by 1, 2
  ) k on (k.indrelid, k.attnum) = (r.oid, a.attnum)
  where not (r.is_system or r.relispartition) and (k.is_primary or a.attname ~* '(id|key|code|no|number)$')
)
select
  json_build_object('oid', oid, 'path', oid::regclass, 'alias', quote_ident(relname)) as "table",
  relnamespace::text as schema,
  relname as table_name,
  attname as name,
  quote_ident(attname) as quoted,
  type::text,
  not attnotnull as nullable,
  is_primary is not null as is_unique,
  coalesce(is_primary, false) as is_primary
from plain
where is_primary or not exists (select from pg_constraint where contype = 'f' and conrelid = plain.oid and attnum = any (conkey))
order by relname, relnamespace::regnamespace::text, attnum
