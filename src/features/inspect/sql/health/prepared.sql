select
  'warning',
  'long_transaction',
  'prepared transaction ' || quote_literal(gid),
  format('It was prepared in %I at %s, and holds its locks until it is finished', database, date_trunc('second', prepared)),
  format('In that database: COMMIT PREPARED %1$L or ROLLBACK PREPARED %1$L', gid)
from threshold, pg_prepared_xacts
where extract(epoch from clock_timestamp() - prepared) >= threshold.open_seconds
