-- One Tally of counters.ts for each relation that has a count, or that this transaction has locked in order to change it.
select oid::text, coalesce(inserted, 0) as inserted, coalesce(updated, 0) as updated, coalesce(deleted, 0) as deleted,
  coalesce(exclusive, false) as "isExclusive", locked.oid is not null as "isLocked", described.*
from (:counters) counted
full join (
  select relation as oid, bool_or(mode = 'AccessExclusiveLock') as exclusive from pg_lock_status()
  where pid = pg_backend_pid() and locktype = 'relation' and mode in ('RowExclusiveLock', 'AccessExclusiveLock')
  group by relation
) locked using (oid)
left join lateral (
  select relkind::text as kind, relam = 2 as "isHeap", relpersistence = 't' as "isTemporary",
    relnamespace = 'pg_catalog'::regnamespace as "isCatalog",
    (pg_identify_object_as_address('pg_class'::regclass, coalesce(pg_partition_root(c.oid), c.oid), 0)).object_names as root
  from pg_class c where c.oid = coalesce(counted.oid, locked.oid) offset 0
) described on true
