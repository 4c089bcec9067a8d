-- The tables for which this backend has counted a write. Earlier transactions may be in the counts.
select oid, pg_stat_get_xact_tuples_inserted(oid) as inserted, pg_stat_get_xact_tuples_updated(oid) as updated,
  pg_stat_get_xact_tuples_deleted(oid) as deleted
from pg_class
where relkind in ('r', 'm')
  and pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) > 0
