-- One row for each table in $1, in the form of TableInfo in table.ts, but for what members.ts fills in.
with recursive family(top, oid) as (
  select oid, oid from unnest($1::text[]) wanted, cast(regclassin(wanted::cstring) as oid) oid
  union select top, inhrelid from family join pg_inherits on inhparent = family.oid
),
firing(state) as (
  values ('A'), (case current_setting('session_replication_role') when 'replica' then 'R' else 'O' end)
),
names as not materialized (
  select attrelid as rel, attnum as num, attname::text as name from pg_attribute
),
operators as not materialized (
  select oid, json_build_object('schema', (select nspname from pg_namespace where oid = oprnamespace), 'name', oprname) as name
  from pg_operator
),
types as not materialized (
  select oid, json_build_object('schema', (select nspname from pg_namespace where oid = typnamespace), 'name', typname) as name
  from pg_type
),
-- Each attribute's type, followed down through domains and one array to a base type.
typed as not materialized (
  select a.attrelid as rel, a.attnum as num, a.attname as name, a.attgenerated <> '' as generated,
    format_type(a.atttypid, a.atttypmod) as type,
    (select name from types where oid = case when base.in_array then coalesce(nullif(base.typarray, 0), a.atttypid) else base.oid end) as plain,
    (select name from types where oid = base.oid and base.in_array) as element,
    case when base.oid in (1042, 1043, 1560, 1562) then nullif(base.typmod, -1) end as "limit"
  from pg_attribute a, lateral (
    with recursive chain(oid, typmod, in_array, depth) as (
      select a.atttypid, a.atttypmod, false, 0
      union all
      select case t.typtype when 'd' then t.typbasetype else t.typelem end,
        case t.typtype when 'd' then t.typtypmod else chain.typmod end, in_array or t.typtype <> 'd', depth + 1
      from chain, lateral (select typtype, typbasetype, typelem, typtypmod, typstorage from pg_type where oid = chain.oid offset 0) t
      where t.typtype = 'd' or (t.typelem <> 0 and t.typstorage <> 'p' and not in_array)
    )
    select chain.*, (select typarray from pg_type where oid = chain.oid) from chain order by depth desc limit 1
  ) base
  where a.attnum > 0 and not a.attisdropped
),
indexes as not materialized (
  select i.indrelid as rel, i.indexrelid, i.indisprimary, i.indisvalid as valid,
    (select relname from pg_class where oid = i.indexrelid) as name,
    (select json_agg(json_build_object(
        'expression', pg_get_indexdef(i.indexrelid, n + 1, false),
        'column', (select name from names where rel = i.indrelid and num = i.indkey[n]),
        'collation', nullif(i.indcollation[n], 0)::regcollation,
        'operator', (select name from operators where oid = coalesce(
          (select conexclop[n + 1] from pg_constraint where conrelid = i.indrelid and conindid = i.indexrelid and contype <> 'f'),
          (select amopopr from pg_opclass o join pg_amop on amopfamily = opcfamily
            where o.oid = i.indclass[n] and (amoplefttype, amoprighttype, amopstrategy) = (opcintype, opcintype, 3))))
      ) order by n) from generate_series(0, i.indnkeyatts - 1) n) as terms,
    pg_get_expr(i.indpred, i.indrelid) as predicate,
    array(select name from names where rel = i.indrelid and num > 0
      and (num = any(i.indkey[0:i.indnkeyatts - 1]) or concat(i.indexprs, i.indpred) like any(array['%:varattno 0 %', concat('%:varattno ', num, ' %')]))) as columns,
    i.indisexclusion as exclusion, i.indimmediate as immediate,
    coalesce(to_jsonb(i) -> 'indnullsnotdistinct' = 'true', false) as "nullsNotDistinct",
    i.indexprs is null and i.indpred is null as is_plain
  from pg_index i where (i.indisunique or i.indisexclusion) and i.indisready
)
select c.oid::text, n.nspname::text as schema, c.relname::text as name, c.relkind::text as kind,
  c.relkind = 'p' as partitioned,
  c.relkind = 'r' and cardinality(tree.members) > 1 as inherited,
  (select json_build_object('schema', (select nspname from pg_namespace where oid = relnamespace), 'name', relname)
    from pg_class where c.relispartition and oid = pg_partition_root(c.oid)) as root,
  row_security_active(c.oid) as secured,
  c.relkind = 'r' and cardinality(tree.members) > 1 and :size = 0 as routed,
  :shape as shape,

  case when not has_table_privilege(c.oid, 'select')
    and (has_any_column_privilege(c.oid, 'select, insert, update') or has_table_privilege(c.oid, 'delete'))
  then to_json(array(select attname from pg_attribute
    where attrelid = c.oid and attnum > 0 and not attisdropped and not has_column_privilege(c.oid, attnum, 'select'))) end as hidden,

  case when row_security_active(c.oid) and has_any_column_privilege(c.oid, 'insert') then to_json(array(
    select json_build_object('name', polname, 'isPermissive', polpermissive, 'expression', pg_get_expr(checked, c.oid),
      'columns', array(
        select (select name from names where rel = c.oid and num = refobjsubid) from pg_depend
        where (classid, objid, refobjid) = ('pg_policy'::regclass, p.oid, c.oid) and refobjsubid <> 0
        union select '*' where checked::text ~ ':varattno 0 '))
    from pg_policy p, coalesce(polwithcheck, polqual) checked
    where polrelid = c.oid and polcmd in ('a', '*') and checked is not null
      and exists (select from unnest(polroles) role where case when role = 0 then true else pg_has_role(role, 'usage') end)
    order by polname)) end as "insertPolicies",

  (select coalesce(json_agg(x order by x.num), '[]') from (
    select typed.*,
      (select json_agg(f order by f.num) from typed f where f.rel = t.typrelid and t.typrelid <> 0) as fields,
      nullif(a.attcollation, 0)::regcollation as collation,
      e.expression, a.attidentity <> '' as identity,
      array(select name from names where rel = c.oid and typed.generated and e.tree like concat('%:varattno ', num, ' %')) as reads,
      array(select json_build_object('name', proname, 'mayWrite',
          p.provolatile = 'v' and p.prolang not in (select oid from pg_language where lanname in ('internal', 'c')))
        from regexp_matches(e.tree, ':(?:op)?funcid (\d+)', 'g') called,
          lateral (select oid, proname, provolatile, prolang from pg_proc where oid = called[1]::oid offset 0) p
        where p.oid >= 16384 or p.provolatile = 'v') as calls,
      case when a.attidentity <> '' then (
        select objid from pg_depend where (classid, refclassid, refobjid, refobjsubid, deptype) = ('pg_class'::regclass, 'pg_class'::regclass, c.oid, a.attnum, 'i')
      ) when e.expression ~ '^(pg_catalog\.)?nextval\(''[^'']*''::(pg_catalog\.)?regclass\)$' then (
        select refobjid from pg_depend join pg_attrdef d on (classid, objid) = ('pg_attrdef'::regclass, d.oid)
        where (adrelid, adnum) = (c.oid, a.attnum) and refclassid = 'pg_class'::regclass and refobjid <> c.oid
      ) end as sequence
    from typed
    join pg_attribute a on (a.attrelid, a.attnum) = (typed.rel, typed.num)
    cross join lateral (select typrelid, typdefaultbin from pg_type where oid = a.atttypid offset 0) t
    cross join lateral (
      select pg_get_expr(tree, c.oid) as expression, tree::text from coalesce(
        (select adbin from pg_attrdef where (adrelid, adnum) = (a.attrelid, a.attnum)), t.typdefaultbin) tree
    ) e
    where typed.rel = c.oid
  ) x) as columns,

  coalesce((select terms from indexes i
    where i.rel = c.oid and i.valid and i.is_plain and not i.exclusion
      and not i.columns && array(select attname::text from pg_attribute where attrelid = c.oid and not attnotnull)
    order by i.indisprimary desc, i.indexrelid limit 1), '[]') as key,

  to_json(array(select distinct name from pg_partitioned_table p join names on rel = p.partrelid
    where p.partrelid = any(tree.relatives)
      and (num = any(p.partattrs) or p.partexprs::text like concat('%:varattno ', num, ' %')))) as "partitionColumns",

  (select json_agg(json_build_object(
    'oid', m.oid, 'schema', (select nspname from pg_namespace where oid = m.relnamespace), 'name', m.relname,
    'kind', m.relkind, 'bound', pg_get_partition_constraintdef(m.oid),
    'notNull', array(select attname from pg_attribute where attrelid = m.oid and attnum > 0 and attnotnull order by attnum),
    'ownColumns', array(select attname from pg_attribute where attrelid = m.oid and attnum > 0 and not attisdropped
      and m.oid <> c.oid and not m.relispartition and attname::text not in (select name from names where rel = c.oid) order by attnum),
    'readable', has_schema_privilege(m.relnamespace, 'usage') and has_table_privilege(m.oid, 'select') and not row_security_active(m.oid),
    'checks', array(select case when is_copy then json_build_object('name', conname, 'validated', convalidated)
        else json_build_object('name', conname, 'expression', pg_get_expr(conbin, conrelid), 'validated', convalidated,
          'columns', array(select name from names where rel = m.oid and num > 0 and array[num, 0::int2] && conkey)) end
      from pg_constraint k, lateral (select m.oid <> c.oid and m.relispartition and conname = any(tree.checks)) copy(is_copy)
      where conrelid = m.oid and contype = 'c' and (is_copy or to_jsonb(k) -> 'conenforced' is distinct from 'false')
      order by conname),
    'indexes', array(select coalesce((
        select json_build_object('indexrelid', i.indexrelid, 'parent', inhparent, 'name', i.name, 'valid', i.valid, 'immediate', i.immediate)
        from pg_inherits where inhrelid = i.indexrelid and m.oid <> c.oid), to_json(i))
      from (select * from indexes where rel = m.oid offset 0) i order by i.indexrelid)
  )) from pg_class m where m.oid = any(tree.members)) as members,

  to_json(array(select json_build_object(
      'oid', k.oid, 'name', k.conname, 'child', sides.both -> 'child', 'parent', sides.both -> 'parent',
      'operators', array(select (select name from operators where oid = op) from unnest(k.conpfeqop) op),
      'on', json_build_object('update', actions ->> k.confupdtype::text, 'delete', actions ->> k.confdeltype::text),
      'clears', (select json_agg(name) from names where rel = k.conrelid and to_jsonb(k) -> 'confdelsetcols' @> to_jsonb(num)),
      'matchFull', k.confmatchtype = 'f', 'deferred', k.condeferred,
      'temporal', coalesce(to_jsonb(k) -> 'conperiod' = 'true', false))
    from :keys_of(tree.relatives) k,
      cast('{"a":"no action","r":"restrict","c":"cascade","n":"set null","d":"set default"}' as json) actions,
      lateral (select json_object_agg(side, json_build_object(
          'oid', s.oid, 'schema', (select nspname from pg_namespace where oid = s.relnamespace), 'name', s.relname,
          'partitioned', s.relkind = 'p',
          'enforced', (select every(tgenabled::text not in (table firing)) is not true
            from pg_trigger where tgconstraint = k.oid and tgrelid = s.oid),
          'columns', array(select (select name from names where rel = s.oid and num = each) from unnest(nums) each),
          'leaves', array(select s.oid union select relid from pg_partition_tree(s.oid)),
          'visible', has_schema_privilege(s.relnamespace, 'usage') and has_table_privilege(s.oid, 'select')
            and not row_security_active(s.oid))) as both
        from (values ('child', k.conrelid, k.conkey), ('parent', k.confrelid, k.confkey)) v(side, relid, nums),
          lateral (select oid, relname, relnamespace, relkind from pg_class where oid = v.relid offset 0) s) sides
    where k.conparentid = 0 and to_jsonb(k) -> 'conenforced' is distinct from 'false'
    order by k.oid)) as "foreignKeys",

  to_json(array(select json_build_object(
      'name', g.tgname, 'member', g.tgrelid, 'before', g.tgtype & 2 <> 0, 'perRow', g.tgtype & 1 <> 0,
      'operations', array(select name from (values (4, 'insert'), (8, 'delete'), (16, 'update')) v(flag, name) where g.tgtype & flag <> 0),
      'columns', array(select name from names where rel = g.tgrelid and num = any(g.tgattr)),
      'selective', coalesce(g.tgqual::text ~ ':varattno [1-9]', false),
      'symbol', case when l.lanname in ('internal', 'c') then p.prosrc end,
      'mayCallOthers', coalesce(g.tgqual::text ~ ':funcid \d{5}', false) or l.lanname = 'plpgsql' and exists (
        select from pg_proc where proname in ('now', 'clock_timestamp') and pronamespace <> 'pg_catalog'::regnamespace),
      'runsAsOther', p.prosecdef and not pg_has_role(p.proowner, 'usage'),
      'firstArgument', split_part(encode(g.tgargs, 'escape'), '\000', 1),
      -- SQL_ASCII may hold bytes that can't be sent.
      'source', case when l.lanname = 'plpgsql' and g.tgtype & 1 <> 0 then case getdatabaseencoding()
        when 'SQL_ASCII' then regexp_replace(p.prosrc, '[^\x01-\x7F]', '?', 'g') else p.prosrc end end)
    from pg_trigger g, lateral (select prosrc, prosecdef, proowner, prolang from pg_proc where oid = g.tgfoid offset 0) p,
      lateral (select lanname from pg_language where oid = p.prolang offset 0) l
    where g.tgrelid = any(tree.members) and (g.tgconstraint = 0 or not g.tgisinternal) and g.tgenabled::text in (table firing)
    order by g.tgname)) as triggers,

  to_json(array(select json_build_object('name', rulename, 'instead', is_instead,
      'operation', case ev_type when '2' then 'update' when '3' then 'insert' else 'delete' end)
    from pg_rewrite where ev_class = c.oid and ev_type <> '1' and ev_enabled::text in (table firing))) as rules
from (
  select top, array_agg(oid) as members, array_agg(oid) || array(select relid::oid from pg_partition_ancestors(top)) as relatives,
    array(select conname from pg_constraint k
      where conrelid = top and contype = 'c' and to_jsonb(k) -> 'conenforced' is distinct from 'false') as checks
  from family group by top
) tree,
  lateral (select oid, relname, relnamespace, relkind, relispartition, relpages from pg_class where oid = tree.top offset 0) c,
  lateral (select nspname from pg_namespace where oid = c.relnamespace offset 0) n
