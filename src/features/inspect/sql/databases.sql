select
  datname as database,
  pg_get_userbyid(datdba) as owner,
  pg_encoding_to_char(encoding) as encoding,
  datallowconn and has_database_privilege(oid, 'connect') as can_connect,
  shobj_description(oid, 'pg_database') as comment
from asked, pg_database
where not datistemplate and datname like asked.pattern
order by datname
