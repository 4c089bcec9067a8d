-- Gives a row if the backend may differ from a new one in a way that DISCARD ALL can't mend. A custom setting such as
-- app.tenant stays defined, as '', and no catalog lists it. So the names in $1 are tried, and those in functions.
with functions as materialized (
  select replace(lower(concat_ws(' ', prosrc, proconfig) collate "C"), '"', '') as body, proconfig, prolang, prosqlbody, pronamespace
  from pg_proc where oid >= 16384 and prolang not in (12, 13)
), names as (
  select json_array_elements_text($1) as name
  union select part[1]
  from functions, regexp_matches(body, '((?:[a-z_]|[^[:ascii:]])(?:[a-z0-9_$]|[^[:ascii:]])*(?:[.](?:[a-z0-9_$]|[^[:ascii:]])+)+)', 'g') as part
  where proconfig::text ~ '[.][^=,]*=' or body ~ 'set_config|current_setting|set[[:space:]]+((session|local)[[:space:]]+)?[^[:space:]=]+[.]'
)
select from (table names except select lower(name) from pg_settings) as unlisted
where name not like 'afpsql%' and current_setting(name, true) = ''
-- What a login trigger set has just been discarded.
union all select from pg_event_trigger where evtevent = 'login' and evtenabled <> 'D'
-- $2 is false behind a proxy, where a new login would get a used backend too.
union all select where $2 and (
  -- The first temporary table fixes temp_buffers.
  pg_my_temp_schema() <> 0
  -- Other languages have global variables.
  or exists (select from functions where prolang not in (select oid from pg_language where lanname in ('sql', 'plpgsql')))
  -- Names that can't be tried: those that match $3, and those in a parse tree, where 2078 is set_config.
  or exists (select from functions where (body like '%set%' and body ~ $3 or prosqlbody::text like '%:funcid 2078 %')
    and pronamespace not in (select oid from pg_namespace where nspname like 'agent\_gate%'))
  or exists (select from pg_rewrite where oid >= 16384 and ev_action::text like '%:funcid 2078 %'))
