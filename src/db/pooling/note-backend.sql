-- Starts the note, in the setting afpsql.found, of what a backend holds before a transaction of ours.
select pg_catalog.set_config('afpsql.found', pg_catalog.jsonb_build_object(
  'pid', pg_catalog.pg_backend_pid(),
  'boot', extract(epoch from pg_catalog.pg_postmaster_start_time())::pg_catalog.text,
  'since', extract(epoch from pg_catalog.clock_timestamp())::pg_catalog.text,
  'search_path', pg_catalog.current_setting('search_path'),
  -- Where no cancel gets through, hanging up must stop the query. Not every system lets a server watch for that.
  'watch', case when pg_catalog.textlike(pg_catalog.version(), '%linux%')
    and pg_catalog.texteq(pg_catalog.current_setting('client_connection_check_interval', true), '0')
    then pg_catalog.set_config('client_connection_check_interval', '1s', false) end,
  'settings', pg_catalog.jsonb_build_object(),
  'locks', /* if locks */ array(
    select pg_catalog.concat_ws(' ', classid, objid, objsubid, mode) from pg_catalog.pg_locks
    where locktype operator(pg_catalog.=) 'advisory' and pid operator(pg_catalog.=) pg_catalog.pg_backend_pid())
    /* else locks: '{}'::pg_catalog.text[] */
)::pg_catalog.text, false) as noted
