-- This database's statements in `recorded`, which is pg_stat_statements, by the time that they took in all.
select
  query,
  sum(calls)::int8 as calls,
  round(sum(total_exec_time)::numeric, 1)::float8 as total_ms,
  round((sum(total_exec_time) / sum(calls))::numeric, 2)::float8 as mean_ms,
  round((100 * sum(total_exec_time) / nullif(sum(sum(total_exec_time)) over (), 0))::numeric, 1)::float8 as percent,
  round(sum(rows) / sum(calls), 1)::float8 as rows_per_call,
  round(sum(shared_blks_hit + shared_blks_read) / sum(calls))::int8 as blocks_per_call
from (
  select s.*, regexp_replace(text, (select pattern from password), '\1***', 'i') as query
  from asked, recorded s
  where text ilike asked.pattern and calls > 0 and queryid is not null
    and dbid = (select oid from pg_database where datname = current_database())
    and text !~* '^\s*(begin|start|commit|end|rollback|savepoint|release|set|reset|show|deallocate|discard)\y'
    and text !~* (rest ->> 'own')
) kept
group by query
order by sum(total_exec_time) desc, query
limit (select (rest ->> 'top')::int from asked)
