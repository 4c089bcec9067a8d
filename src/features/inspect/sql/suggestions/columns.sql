-- The columns of the statement's own relations, and any column elsewhere that has the very name.
with used as (
  select r.oid, source.alias, source.is_meant
  from asked
  cross join jsonb_to_recordset(asked.rest -> 'sources') source(schema name, name name, alias text, is_meant bool)
  join relation r on r.relname = source.name and coalesce(r.schema = source.schema, pg_table_is_visible(r.oid))
)
select
  a.attname as name,
  case when used.is_meant then quote_ident(a.attname) else format('%I.%I', used.alias, a.attname) end as text,
  used.is_meant as is_near
from used
join attribute a on a.attrelid = used.oid
union all
select name, quote_ident(name), true from asked, jsonb_array_elements_text(asked.rest -> 'aliases') name
union all (
  select a.attname, format('%s.%I', r.oid::regclass, a.attname), null
  from asked, listed r
  join attribute a on a.attrelid = r.oid
  where a.attname = (asked.rest ->> 'name')::name and r.oid not in (select oid from used) and has_schema_privilege(r.relnamespace, 'usage')
  order by r.relkind, r.oid
  limit 3
)
