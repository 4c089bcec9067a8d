-- The roles come first, since they decide what else may be set. A reset comes before a value, so that a setting which
-- followed the server's configuration does so again.
select case
  when coalesce(current_setting(key, true), '') = value then null
  when set_config(key, null, false) <> value then set_config(key, value, false) end
from jsonb_each_text(current_setting('afpsql.found')::jsonb->'settings')
order by key <> 'session_authorization', key <> 'role';

select set_config(name, null, false) from pg_settings, (select current_setting('afpsql.found')::jsonb as note) as found
where note ? 'temporary' and source = 'session' and not note->'settings' ? name
  and name !~ '^(search_path|transaction_(isolation|read_only|deferrable))$'
