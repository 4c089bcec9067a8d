-- Defines the relations whose counters tell of private values. It is written for `qualifiedCheck`.
with recursive rule (s, t, a) as (values RULES),
ruled (oid, a) as (
  select c.oid, a from rule, pg_class c, pg_namespace n
  where c.relname ~ t and c.oid >= '16384' and c.relkind = any ('{r,p,v,m,f}') and n.oid = c.relnamespace and n.nspname ~ s
),
private (oid, name) as (
  select ruled.oid, attname from ruled join pg_attribute on attrelid = ruled.oid and attnum > 0 and attname ~ a
  union
  select heir.* from private p join pg_attribute own on own.attrelid = p.oid and own.attname = p.name, lateral (
    select inhrelid, p.name from pg_inherits where inhparent = p.oid
    union all
    select inhparent, p.name from pg_inherits where inhrelid = p.oid
    union all
    select conrelid, copy.attname from pg_depend d, pg_constraint k, pg_attribute copy
    where d.refclassid = '1259' and d.refobjid = p.oid and d.refobjsubid = own.attnum and d.classid = '2606' and k.oid = d.objid
      and confrelid = p.oid and copy.attrelid = conrelid and copy.attnum = conkey[array_position(confkey, own.attnum)]
  ) heir
),
-- Partitions by a private key.
cut (oid) as (
  select inhrelid from private p, pg_partitioned_table, pg_attribute, pg_inherits
  where partrelid = p.oid and attrelid = p.oid and attname = p.name and inhparent = p.oid
    and (attnum = any (partattrs) or partexprs is not null)
  union
  select inhrelid from cut join pg_inherits on inhparent = cut.oid
),
-- Tables that count a hidden child's rows.
above (oid) as (
  select oid from ruled where a is null
  union
  select inhparent from above join pg_inherits on inhrelid = above.oid
),
-- Whatever may choose its rows by a private value.
reached (classid, objid) as (
  select '1259'::oid, oid from (select oid from private union table above union table cut) tables
  union
  select refclassid, refobjid from pg_depend where classid = '2618' and refclassid = '1255'
  union
  select '1259'::oid, r.ev_class from reached o
  join pg_depend d on d.refclassid = o.classid and d.refobjid = o.objid and d.classid = '2618'
  join pg_rewrite r on r.oid = d.objid
),
-- Even their number of rows does.
uncountable (oid) as (
  table cut
  union table above
  union select oid from pg_class
  where relkind = 't' or (oid < '16384' and relname ~ '^pg_(largeobject|statistic|statistic_ext_data)$')
  union select oid from reached join pg_class on classid = '1259' and oid = objid and relkind = 'm'
),
private_table (oid) as (table uncountable union select objid from reached where classid = '1259'),
-- An index counts words, pages, near matches and dead entries, and each descent to another page of values.
telling (oid) as (
  table uncountable
  union all select indexrelid from pg_index where indrelid = any (array (table private_table))
)
