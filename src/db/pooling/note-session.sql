-- Adds to the note what only a commit can change. No catalog lists a custom setting such as app.tenant, so such names are
-- looked for in the functions that changed since the transaction id $1. $2 lists names that can't be read.
with changed as materialized (
  -- 2078 is set_config. Printing a parsed body locks its tables, so only one that calls it is printed.
  select lower(case when strpos(prosqlbody::text, ':funcid 2078 ') > 0 then pg_get_function_sqlbody(oid) else prosrc end collate "C") as body
  from pg_proc where oid >= 16384 and prolang not in (12, 13) and ($1::xid is null or age(xmin) <= age($1::xid))
), in_functions as (
  -- A function that builds a name is given away by one that reads it.
  select replace(part[1], '"', '') as name
  from changed, regexp_matches(body,
    '(?:''|set[[:space:]]+(?:session[[:space:]]+)?)("?[a-z_][a-z0-9_]*"?(?:[.]"?[a-z_][a-z0-9_]*"?)+)', 'g') as part
  where (body like '%set_config%' or body like '%current_setting%' or body ~ 'set[[:space:]]+(?:session[[:space:]]+)?[a-z0-9_"]+[.]')
  except select json_array_elements_text($2)
), names as (
  select name from in_functions union select unnest('{session_authorization,role}'::text[])
  union select name from pg_settings
  where source = 'session' and name !~ '^(search_path|transaction_(isolation|read_only|deferrable))$'
)
select set_config('afpsql.found', (current_setting('afpsql.found')::jsonb || jsonb_build_object(
  'settings', (select jsonb_object_agg(name, coalesce(current_setting(name, true), '')) from names),
  'isolation', current_setting('default_transaction_isolation'),
  'in_functions', array(table in_functions),
  'scanned', pg_snapshot_xmin(pg_current_snapshot())::xid::text,
  'channels', array(select pg_listening_channels()),
  'temporary', array(
    select classid || '.' || objid from pg_depend where refclassid = 'pg_namespace'::regclass and refobjid = pg_my_temp_schema())
))::text, false) as noted
