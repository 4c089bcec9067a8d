select
  'warning',
  'replication_lag',
  format('standby %s (session %s)', application_name, pid),
  concat_ws(', ', format('It has %s of WAL to replay', pg_size_pretty(tip - replay_lsn)), 'and lags by ' || replay_lag),
  'Check its load and network, and whether a query or a pause holds up its replay'
from threshold, pg_stat_replication,
  (select case when pg_is_in_recovery() then pg_last_wal_receive_lsn() else pg_current_wal_lsn() end) wal(tip)
where tip - replay_lsn > lag_bytes or replay_lag > lag_time
union all
select
  'warning',
  'replication_lag',
  'this standby',
  format('It has %s of WAL to replay; the last commit replayed is from %s', pg_size_pretty(tip - replayed), coalesce(committed::text, 'before it started')),
  case when pg_is_wal_replay_paused() then 'select pg_wal_replay_resume()' else 'Look for a long query that holds up replay: inspect connections' end
from threshold, pg_last_wal_receive_lsn() tip, pg_last_wal_replay_lsn() replayed, pg_last_xact_replay_timestamp() committed
where pg_is_in_recovery() and (tip - replayed > lag_bytes or tip > replayed and clock_timestamp() - committed > lag_time)
