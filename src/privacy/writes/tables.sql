-- What a write to each table sets off. $1 holds OIDs, and $2 names in any schema.
-- A table stands for its partitions and children too.
select c.oid::int8, n.nspname as schema, c.relname as name, c.relkind as kind,
  (select nspname || '.' || relname from pg_class r join pg_namespace s on s.oid = r.relnamespace
    where r.oid = coalesce(pg_partition_root(c.oid), c.oid)) as "reportedAs",
  cardinality(family) > 1 as "hasChildren",
  array(select attname from pg_constraint join pg_attribute on attrelid = conrelid and attnum = any(conkey)
    where conrelid = c.oid and contype = 'p') as "primaryKey",
  array(select json_build_object(
      'name', a.attname,
      'type', t.typname,
      'fullType', t.typname || coalesce(substring(format_type(a.atttypid, a.atttypmod) from '[(].*[)]'), ''),
      'isNullable', not a.attnotnull,
      'expression', coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(t.typdefaultbin, 0)),
      'isGenerated', a.attgenerated <> '',
      'isIdentity', a.attidentity <> '',
      'isRequired', a.attnotnull or t.typtype = 'd')
    from pg_attribute a join pg_type t on t.oid = a.atttypid
      left join pg_attrdef d on (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped order by a.attnum) as columns,
  array(
    select jsonb_build_object('kind', case when convalidated then 'check' else 'unvalidated' end,
      'expression', pg_get_expr(conbin, conrelid))
    from pg_constraint where conrelid = any(family) and contype = 'c'
    union
    select jsonb_build_object(
      'kind', case when indisexclusion then 'exclusion' when indisunique then 'unique' else 'index' end,
      -- A predicate that is just a column must not pass for one of the keys.
      'expression', concat_ws(' , ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid) || ' is true',
        (select string_agg(quote_ident(attname), ' , ') from pg_attribute
          where attrelid = indrelid and attnum = any(indkey[0:indnkeyatts - 1]))))
    from pg_index where indrelid = any(family) and (indisunique or indisexclusion or indexprs is not null)
    union
    select jsonb_build_object('kind', 'partition', 'expression', pg_get_partkeydef(partrelid))
    from pg_partitioned_table
    where partrelid = any(family) or partrelid in (select relid from pg_partition_ancestors(c.oid))
    union
    select jsonb_build_object('kind', 'check', 'expression', pg_get_expr(polwithcheck, polrelid))
    from pg_policy where polrelid = c.oid and polwithcheck is not null and row_security_active(c.oid)
  ) as conditions,
  array(select distinct jsonb_build_object(
      'child', conrelid::int8, 'parent', confrelid::int8,
      'isOwn', conrelid = any(family || above), 'isReferenced', confrelid = any(family || above),
      'childColumns', array(select attname from unnest(conkey) with ordinality k(number, place)
        join pg_attribute on (attrelid, attnum) = (conrelid, number) order by place),
      'parentColumns', array(select attname from unnest(confkey) with ordinality k(number, place)
        join pg_attribute on (attrelid, attnum) = (confrelid, number) order by place),
      'onDelete', confdeltype, 'onUpdate', confupdtype)
    from :keys_of(family || above) k where conparentid = 0
  ) as keys,
  array(select jsonb_build_object(
      'name', tgname, 'table', tgrelid::int8, 'routine', tgfoid::int8, 'events', tgtype,
      'isDeferrable', tgdeferrable,
      'columns', array(select attname from pg_attribute where attrelid = tgrelid and attnum = any(tgattr)),
      'definition', pg_get_triggerdef(oid))
    from pg_trigger g
    -- PostgreSQL 14 calls a partition's copy of a trigger internal. A copy is listed unless its original stands for it.
    where tgrelid = any(family) and tgenabled <> 'D'
      and (not tgisinternal or tgparentid <> 0 and not exists (select from pg_constraint where oid = tgconstraint and contype <> 't'))
      and not exists (select from pg_trigger where oid = g.tgparentid and tgrelid = any(family) and tgenabled <> 'D')
  ) as triggers,
  array(select jsonb_build_object('name', rulename, 'event', ev_type, 'definition', pg_get_ruledef(oid))
    from pg_rewrite where ev_class = c.oid and ev_type <> '1' and ev_enabled <> 'D') as rules,
  case when c.relkind = 'v' then pg_get_viewdef(c.oid) end as query,
  array(select distinct d.refobjid::int8 from pg_rewrite r
    join pg_depend d on (d.classid, d.objid, d.refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass)
    where r.ev_class = c.oid and r.ev_type = '1' and d.refobjid <> c.oid) as bases,
  array(select distinct d.refobjid::int8 from (
      select 'pg_attrdef'::regclass::oid, oid from pg_attrdef where adrelid = any(family)
      union all select 'pg_constraint'::regclass, oid from pg_constraint where conrelid = any(family)
      union all select 'pg_constraint'::regclass, oid from pg_constraint
        where contypid = any(array(select atttypid from pg_attribute where attrelid = c.oid and atttypid <> 0))
      union all select 'pg_type'::regclass, atttypid from pg_attribute join pg_type t on t.oid = atttypid
        where attrelid = c.oid and typdefaultbin is not null
      union all select 'pg_class'::regclass, indexrelid from pg_index where indrelid = any(family)
      union all select 'pg_rewrite'::regclass, oid from pg_rewrite where ev_class = c.oid and ev_type = '1'
    ) part (class, oid),
      lateral (select refclassid, refobjid from pg_depend where (classid, objid) = (class, part.oid) offset 0) d
    where d.refclassid = 'pg_proc'::regclass
  ) as routines
from pg_class c join pg_namespace n on n.oid = c.relnamespace,
  lateral (select array(
    with recursive below(oid) as (select c.oid union select inhrelid from pg_inherits join below on inhparent = below.oid)
    table below) as family, array(select relid::oid from pg_partition_ancestors(c.oid)) as above offset 0) f
where c.relkind in ('r', 'p', 'v', 'm', 'f', 'S') and c.oid = any($1::oid[]
  || array(select oid from pg_class where relname = any($2::name[]) and oid >= 16384))
