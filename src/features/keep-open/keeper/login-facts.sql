-- All that a new login would find otherwise than this one did. $1 is the process id in the cancel key: behind a proxy
-- the backends change, and each has read the configuration at a time of its own.
select concat_ws(' ', current_database(), pg_is_in_recovery(), has_database_privilege(session_user, db.oid, 'connect'),
  db.datallowconn, db.datconnlimit, me.oid, me.rolname, me.rolsuper, me.rolcanlogin, me.rolconnlimit, me.rolvaliduntil < clock_timestamp(),
  case when pg_backend_pid() = $1 then extract(epoch from pg_conf_load_time()) end,
  array(select setconfig::text from pg_db_role_setting where setdatabase in (0, db.oid) and setrole in (0, me.oid) order by 1),
  array(select xmin::text from pg_auth_members where member = me.oid order by 1),
  exists (select from pg_event_trigger where evtevent = 'login' and evtenabled <> 'D'))
from pg_database db, pg_roles me where db.datname = current_database() and me.rolname = session_user
