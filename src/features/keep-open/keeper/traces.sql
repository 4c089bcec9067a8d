-- Gives a row if the backend differs from a new one in a way that DISCARD ALL can't mend. A custom setting such as
-- app.tenant stays defined, as '', and no catalog lists it. So the names in $1 are tried, and those in functions.
with functions as materialized (
  select lower(concat_ws(' ', prosrc, proconfig) collate "C") as body, proconfig from pg_proc where oid >= 16384 and prolang not in (12, 13)
), names as (
  select json_array_elements_text($1) as name
  union select part[1] from functions, regexp_matches(replace(body, '"', ''), '([a-z_][a-z0-9_]*(?:[.][a-z_][a-z0-9_]*)+)', 'g') as part
  where proconfig::text ~ '[.][^=,]*=' or body ~ 'set_config|current_setting|set[[:space:]]+((session|local)[[:space:]]+)?[a-z0-9_"]+[.]'
)
select from (table names except select lower(name) from pg_settings) as unlisted
where name not like 'afpsql%' and current_setting(name, true) = ''
-- What a login trigger set has just been discarded.
union all select from pg_event_trigger where evtevent = 'login' and evtenabled <> 'D'
