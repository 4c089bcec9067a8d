select
  case when wal_status in ('unreserved', 'lost') then 'critical' else 'warning' end,
  'inactive_replication_slot',
  slot_name::text,
  case wal_status
    when 'lost' then 'The WAL that it needs is gone, so its consumer can never catch up'
    else format('Nothing reads it, and it keeps %s of WAL', coalesce(
      /* if inactive_replication_slot.size */
      pg_size_pretty(case when pg_is_in_recovery() then pg_last_wal_receive_lsn() else pg_current_wal_lsn() end - restart_lsn),
      /* end inactive_replication_slot.size */
      'an unknown amount'
    ))
  end,
  format('Start its consumer, or if that is gone for good: select pg_drop_replication_slot(%L)', slot_name)
from pg_replication_slots
where not active and wal_status is not null
