-- A table with its columns, and the columns of each constraint and unique index. $1 is its qualified name.
select n.nspname as schema, c.relname as name, c.oid::regclass::text as shown,
  (
    select coalesce(json_agg(json_build_object(
      'name', a.attname,
      'type', format_type(a.atttypid, a.atttypmod),
      'base', (
        with recursive chain (oid, base) as (
          select t.oid, t.typbasetype from pg_type t where t.oid = a.atttypid
          union all
          select t.oid, t.typbasetype from chain join pg_type t on t.oid = chain.base
        )
        select oid::int8 from chain where base = 0
      ),
      'isNotNull', a.attnotnull,
      'hasDefault', a.atthasdef or a.attidentity <> '' or (select t.typdefault is not null from pg_type t where t.oid = a.atttypid),
      'isGenerated', a.attgenerated <> '',
      'sequence', pg_get_serial_sequence(format('%I.%I', n.nspname, c.relname), a.attname)
    ) order by a.attnum), '[]')
    from pg_attribute a
    where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
  ) as columns,
  (
    select coalesce(json_agg(json_build_object(
      'name', k.name,
      'isSelfReference', k.is_self,
      'columns', array(select a.attname from pg_attribute a where a.attrelid = k.relid and a.attnum = any (k.keys) order by a.attnum)
    )), '[]')
    from (
      select conname as name, conrelid as relid, conkey as keys, confrelid = conrelid as is_self from pg_constraint
      union all
      select i.relname, x.indrelid, x.indkey::int2[], false
      from pg_index x join pg_class i on i.oid = x.indexrelid where x.indisunique
    ) k
    where k.relid = any (array(select relid::oid from pg_partition_tree(c.oid)) || c.oid)
  ) as constraints,
  exists (select from pg_trigger g where g.tgrelid = c.oid and not g.tgisinternal) as "hasTriggers",
  row_security_active(c.oid) as "hasRowSecurity"
from pg_class c
join pg_namespace n on n.oid = c.relnamespace
where c.oid = to_regclass($1)
