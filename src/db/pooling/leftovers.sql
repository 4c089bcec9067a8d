-- The commands that remove what is on the backend and not in the note. A rollback leaves only the first two kinds.
with found as (
  select note, to_timestamp((note->>'since')::float8) as since
  from (select current_setting('afpsql.found')::jsonb as note) as noted where note <> 'null'
)
/* if locks */
select format('select pg_advisory_unlock%s(%s)', case when mode = 'ShareLock' then '_shared' end,
  case when objsubid = 1 then (classid::int8 << 32 | objid::int8)::text else classid::int4 || ',' || objid::int4 end) as command
from found, pg_locks
where note->'locks' <> '[]' and locktype = 'advisory' and pid = pg_backend_pid()
  and not note->'locks' ? concat_ws(' ', classid, objid, objsubid, mode)
union all
/* end locks */
-- Those that are not from SQL are the pooler's own.
select format('deallocate %I', name) as command from found, pg_prepared_statements where from_sql and prepare_time >= since
-- After a commit
union all
select format('close %I', name) from found, pg_cursors where is_holdable and creation_time >= since
union all
select format('unlisten %I', channel) from found, pg_listening_channels() as channel where not note->'channels' ? channel
union all
select format('listen %I', channel) from found, jsonb_array_elements_text(note->'channels') as channel
where channel not in (select pg_listening_channels())
union all
-- DISCARD fires no event trigger and needs no ownership, but it would take other clients' objects too.
select case when note->'temporary' = '[]' then 'discard temp' else format('drop %s if exists %s cascade', type, identity) end
from found, pg_depend, pg_identify_object(classid, objid, 0)
where refclassid = 'pg_namespace'::regclass and refobjid = pg_my_temp_schema() and not note->'temporary' ? (classid || '.' || objid)
