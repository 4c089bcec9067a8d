-- Rows that were loaded with their ids leave the sequence behind them. ts_stat is the one way for a SELECT to run
-- SQL that it has built, and that SQL is read under the session's search path. Its snapshot is older than the sequence's value.
select
  'critical',
  'sequence_behind_rows',
  seqrelid::regclass::text,
  format('Its next value is %s, but %s.%I already reaches %s, so inserts will meet ids that are taken', next, relation::regclass, attname, furthest),
  format(
    'SELECT setval(%L, %s(%I)) FROM %s%s',
    seqrelid::regclass, case when seqincrement > 0 then 'max' else 'min' end, attname, relation::regclass,
    case when seqincrement > 0 and seqmax not in (32767, 2147483647, 9223372036854775807) then format(' WHERE %I <= %s', attname, seqmax) end
  )
from (select * from serial_key where is_read offset 0) k,
ts_stat(format(
  $sql$select pg_catalog.array_to_tsvector(array[pg_catalog.concat_ws(' ', s.last_value, s.is_called, (
    select t.%1$I from %2$s t
    where t.%1$I operator(pg_catalog.>=) %3$L::pg_catalog.int8 and t.%1$I operator(pg_catalog.<=) %4$L::pg_catalog.int8
    order by 1 %5$s limit 1
  ))]) from %6$s s$sql$,
  attname, table_name, seqmin, seqmax, case when seqincrement > 0 then 'desc' end, sequence_name
)) found,
string_to_array(found.word, ' ') part,
lateral (select part[1]::numeric + part[2]::bool::int * seqincrement as next, part[3]::numeric as furthest) read
where (furthest - next) * seqincrement >= 0
