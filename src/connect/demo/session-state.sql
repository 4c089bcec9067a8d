select 'a temporary object' as what from pg_catalog.pg_depend
where refclassid = 'pg_catalog.pg_namespace'::pg_catalog.regclass and refobjid = pg_catalog.pg_my_temp_schema()
union all select 'a prepared statement' from pg_catalog.pg_prepared_statements
union all select 'a cursor' from pg_catalog.pg_cursors where is_holdable
union all select 'an advisory lock' from pg_catalog.pg_locks where locktype = 'advisory'
union all select 'a LISTEN' from pg_catalog.pg_listening_channels()
limit 1
