-- Where the name is right, the arguments are what is wrong, so each signature is given.
select distinct
  p.proname::text as name,
  case
    when p.proname = asked.rest ->> 'name' then p.oid::regprocedure::text
    when pg_function_is_visible(p.oid) then quote_ident(p.proname)
    else format('%I.%I', n.name, p.proname)
  end as text,
  n.name::text as schema,
  pg_function_is_visible(p.oid) as is_near
from asked, pg_proc p
join namespace n on n.oid = p.pronamespace
where has_schema_privilege(n.oid, 'usage') and not pg_is_other_temp_schema(n.oid)
  and not 'internal'::regtype = any (p.proargtypes) and p.prorettype <> 'trigger'::regtype
union all
-- These look like functions but are part of the grammar.
select name, name, null, true from unnest('{coalesce,nullif,greatest,least}'::text[]) name
