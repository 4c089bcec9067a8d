select
  'warning',
  'long_transaction',
  'session ' || pid,
  format('%I has had a transaction open in %I for %s s and is %s: %s', "user", database, transaction_seconds, state, left(query, 200)),
  remedy
from threshold, activity
where is_client and pid <> pg_backend_pid() and transaction_seconds >= threshold.open_seconds
