select relname as name, oid::regclass::text as text, class.schema, pg_table_is_visible(oid) as is_near
from asked, class
where relkind in ('r', 'p', 'f', 'v', 'm', 'S')
  and (not relispartition and relkind <> 'S' or relname = asked.rest ->> 'name')
  and has_schema_privilege(relnamespace, 'usage') and not pg_is_other_temp_schema(relnamespace)
union all
select name, quote_ident(name), null, true from asked, jsonb_array_elements_text(asked.rest -> 'ctes') name
