-- Autovacuum steps in at its freeze age, so an age well past that means it isn't keeping up.
select
  case when counter.age > 1.5e9 then 'critical' else 'warning' end,
  'wraparound',
  old.name,
  format('Its oldest %s is %s old; writes stop near 2147483647', counter.name, counter.age),
  'End old transactions and drop abandoned replication slots, then ' || old.remedy
from (
  select oid::regclass::text, relfrozenxid, relminmxid, format('VACUUM (FREEZE) %s', oid::regclass)
  from pg_class
  where relkind in ('r', 'm', 't')
  /* if wraparound.other_databases */
  union all
  select 'database ' || quote_ident(datname), datfrozenxid, datminmxid, 'run inspect health in that database'
  from pg_database
  where datname <> current_database()
  /* end wraparound.other_databases */
) old(name, xid, multixact, remedy),
lateral (
  values
    ('transaction id', age(old.xid), current_setting('autovacuum_freeze_max_age')),
    ('multixact id', mxid_age(old.multixact), current_setting('autovacuum_multixact_freeze_max_age'))
) counter(name, age, freeze_age)
-- An id of 0, which some table access methods leave, has the largest age.
where counter.age > least(counter.freeze_age::int8 * 1.5, 1e9) and counter.age < 2147483647
