-- What counts as a long transaction, and as a lagging standby.
select
  coalesce((rest -> 'long_transaction_ms')::numeric, 60000) / 1000 as open_seconds,
  16 * 1024 * 1024 as lag_bytes,
  interval '1 minute' as lag_time
from asked
