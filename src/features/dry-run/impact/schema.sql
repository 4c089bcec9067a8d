-- The objects that bear the names in $1, whatever depends on them, and the tables that a change to those may lock.
-- With $2 it follows every foreign key, and with $3 those that cascade deletes.
-- Each object has a key of its catalog and its id, and a column of its number too. Nothing here waits for a table's lock.
with recursive
named(name) as (select json_array_elements_text($1)::name collate "C"),
reached(class, id) as (
  select * from (
    select pg_class.tableoid, oid from pg_class join named on relname = name
    union all select pg_type.tableoid, oid from pg_type join named on typname = name
    union all select pg_proc.tableoid, oid from pg_proc join named on proname = name
    union all select pg_statistic_ext.tableoid, oid from pg_statistic_ext join named on stxname = name
    union all select pg_collation.tableoid, oid from pg_collation join named on collname = name where 'DropStmt' in (table named)
    union all select pg_extension.tableoid, oid from pg_extension join named on extname = name where 'OBJECT_EXTENSION' in (table named)
  ) seed where oid >= 16384
  union
  select pg_namespace.tableoid, oid from pg_namespace join named on nspname = name where 'OBJECT_SCHEMA' in (table named)
  union
  select next.* from reached, lateral (
    select classid, objid from pg_depend where refclassid = class and refobjid = id
    union all
    select refclassid, refobjid from pg_depend
    where classid = class and objid = id and refobjid >= 16384
      and (deptype = 'i' or classid = 'pg_class'::regclass and refclassid = classid)
    union all
    -- Removing rows may cascade to a foreign key's table, and on from there.
    select 'pg_class'::regclass::oid, conrelid from pg_constraint
    where class = 'pg_constraint'::regclass and oid = id and contype = 'f' and ($2::bool or confdeltype = 'c' and $3::bool)
  ) next
),
near(id) as (
  select id from reached where class = 'pg_class'::regclass
  union
  select refobjid from reached join pg_depend on classid = class and objid = id where refclassid = 'pg_class'::regclass
  union
  select next.id from near, lateral (
    select inhrelid from pg_inherits where inhparent = near.id
    union all select inhparent from pg_inherits where inhrelid = near.id
    union all
    select refobjid from pg_rewrite r join pg_depend on classid = r.tableoid and objid = r.oid
    where ev_class = near.id and refclassid = 'pg_class'::regclass
  ) next(id)
),
busy(id) as materialized (
  /* if locks */
  select relation from pg_locks
  where locktype = 'relation' and mode = 'AccessExclusiveLock' and pid is distinct from pg_backend_pid()
  /* else locks: select 0::oid */
),
relation as materialized (
  select c.tableoid as class, c.*, c.oid in (table busy) as is_busy
  from pg_class c join near on c.oid = id where relkind in ('r', 'p', 'v', 'm', 'f', 'S', 'c')
),
attribute as materialized (
  select r.class, r.is_busy, a.* from relation r join pg_attribute a on attrelid = r.oid
  where attnum > 0 and not attisdropped and relkind <> 'S'
),
routine as materialized (
  select p.tableoid as class, p.* from pg_proc p
  where p.oid in (
    select oid from pg_proc join named on proname = name
    union select id from reached where class = 'pg_proc'::regclass
    -- What the body of a SQL function or the default of a domain calls.
    union
    select callee.oid
    from named, lateral (
      select prosrc from pg_proc where proname = name and prolang = 14 and oid >= 16384
      union all select typdefault from pg_type where typname = name
    ) code(text), regexp_matches(lower(text), '(\w+)\s*\(', 'g') call
    join pg_proc callee on callee.proname = call[1]::name
  )
),
used(id) as (
  select oid from pg_type join named on typname = name
  union select id from reached where class = 'pg_type'::regclass
  union select contypid from reached join pg_constraint on oid = id where class = 'pg_constraint'::regclass
  union select atttypid from attribute
  union select reloftype from relation
  union select unnest(proargtypes) from routine where oid >= 16384
  union select unnest(array['int2', 'int4', 'int8']::regtype[])::oid
  union select unnest(array[typbasetype, typelem]) from used join pg_type on oid = id
),
type as materialized (
  select t.tableoid as class, t.*, (select oid from pg_type where oid = t.typelem and typarray = t.oid) as element
  from pg_type t join used on t.oid = id
),
object(class, id, sub, kind, name, namespace, holder, facts) as (
  select class, r.oid, 0, 'relation', relname::text, relnamespace, null::oid, json_build_object(
    'form', relkind, 'is_busy', is_busy, 'is_unlogged', relpersistence = 'u', 'pages', relpages, 'tuples', reltuples,
    'live', /* if rows */ pg_stat_get_live_tuples(r.oid) /* else rows: 0 */,
    'is_private', r.oid in (table private_relation), 'is_refused', r.oid in (table refused_relation),
    'bytes', /* if size */ case when relkind in ('r', 'm') and not is_busy then pg_relation_size(r.oid) end /* else size: null::int8 */,
    'block', current_setting('block_size')::int,
    'toast_pages', (select relpages from pg_class where oid = r.reltoastrelid),
    'tablespace', /* if tablespace */ (select spcname from pg_tablespace where oid = reltablespace) /* else tablespace: null */,
    'method', (select amname from pg_am where oid = relam),
    'hinders_updates', relforcerowsecurity or relreplident <> 'f'
      and not exists (select from pg_index where indrelid = r.oid and (indisreplident or indisprimary and relreplident = 'd'))
      and /* if publication */ exists (
        select from pg_publication where pubupdate and (puballtables or exists (
          select from pg_depend join pg_class catalog on catalog.oid = classid
          where refclassid in (class, 'pg_namespace'::regclass) and refobjid in (r.oid, r.relnamespace)
            and starts_with(catalog.relname, 'pg_publication')))
      ) /* else publication: true */,
    'of_type', reloftype,
    'parents', array(select inhparent from pg_inherits where inhrelid = r.oid),
    'is_default', relispartition and r.oid in (select partdefid from pg_partitioned_table),
    'key', (select partattrs::int2[] from pg_partitioned_table where partrelid = r.oid))
  from relation r
  union all
  select class, oid, 0, 'type', typname, typnamespace, null, json_build_object(
    'category', typcategory, 'element', element, 'is_not_null', typnotnull, 'default', typdefault,
    'collation', (select collname from pg_collation where oid = typcollation),
    'base', case when typtype = 'd' then json_build_array(typbasetype, typtypmod, format_type(typbasetype, typtypmod)) end,
    'casts', (
      select json_agg(json_build_array(casttarget, castcontext, castmethod)) from pg_cast
      where castsource = type.oid and casttarget in (table used)))
  from type
  union all
  select class, attrelid, attnum, 'column', attname, null, attrelid, json_build_object(
    'type', json_build_array(atttypid, atttypmod, format_type(atttypid, atttypmod)),
    'collation', (select collname from pg_collation where oid = attcollation),
    'is_not_null', attnotnull and not exists (
      select from pg_constraint where conrelid = attrelid and contype = 'n' and conkey = array[attnum] and not convalidated),
    'has_typed_default', case when atthasdef and not is_busy then (
      select starts_with(reverse(pg_get_expr(adbin, adrelid)), reverse('::' || format_type(atttypid, -1)))
      from pg_attrdef where adrelid = attrelid and adnum = attnum) end,
    'is_identity', attidentity <> '', 'is_own', attislocal, 'generated', nullif(attgenerated::text, ''))
  from attribute
  union all
  select c.tableoid, c.oid, 0, 'index', c.relname, c.relnamespace, indrelid, json_build_object(
    'method', (select amname from pg_am where oid = c.relam), 'is_unique', indisunique, 'is_valid', indisvalid,
    'is_plain', indexprs is null and indpred is null,
    'keys', (
      select json_agg(json_build_array(
        indkey[n], not (select opcdefault from pg_opclass where oid = indclass[n]),
        indcollation[n] <> (select attcollation from pg_attribute where attrelid = indrelid and attnum = indkey[n])) order by n)
      from generate_series(0, indnkeyatts - 1) n))
  from relation r join pg_index on indrelid = r.oid join pg_class c on c.oid = indexrelid
  union all
  select k.tableoid, k.oid, 0, 'constraint', conname, null, conrelid, json_build_object(
    'form', contype, 'key', conkey, 'is_valid', convalidated, 'is_inheritable', not connoinherit, 'target', confrelid,
    'cascades_deletes', confdeltype = 'c',
    'check', case when contype = 'c' and not is_busy then pg_get_expr(conbin, conrelid) end)
  from relation r join pg_constraint k on conrelid = r.oid
  where contype <> 't' and (contype <> 'f' or conparentid = 0)
  union all
  select k.tableoid, k.oid, 0, 'domain constraint', conname, null, null, null
  from type join pg_constraint k on contypid = type.oid where contype = 'c'
  union all
  select class, oid, 0, 'function', proname, pronamespace, null, json_build_object(
    'is_volatile', provolatile = 'v', 'is_trigger', prorettype = 'trigger'::regtype, 'takes', proargtypes::oid[],
    'inlinable', case when prolang = 14 and provolatile = 'v' and not prosecdef and proconfig is null then prosrc end)
  from routine
  union all
  select d.tableoid, d.oid, 0, 'default value', attname, null, adrelid, null
  from attribute join pg_attrdef d on adrelid = attrelid and adnum = attnum where attgenerated = ''
  union all
  select t.tableoid, t.oid, 0, 'trigger', tgname, null, tgrelid, json_build_object('is_for_each_row', tgtype & 1 = 1)
  from relation r join pg_trigger t on tgrelid = r.oid where not tgisinternal
  union all
  select p.tableoid, p.oid, 0, 'policy', polname, null, polrelid, null from relation r join pg_policy p on polrelid = r.oid
  union all
  select w.tableoid, w.oid, 0, 'rule', rulename, null, ev_class, null
  from relation r join pg_rewrite w on ev_class = r.oid where rulename <> '_RETURN'
  union all
  select s.tableoid, s.oid, 0, 'statistics object', stxname, stxnamespace, stxrelid, null
  from relation r join pg_statistic_ext s on stxrelid = r.oid
  union all
  select class, id, 0, 'collation', collname, collnamespace, null, null
  from reached join pg_collation on oid = id where class = 'pg_collation'::regclass
  union all
  select class, id, 0, 'extension', extname, null, null, null
  from reached join pg_extension on oid = id where class = 'pg_extension'::regclass
  union all
  select class, id, 0, 'object', pg_describe_object(class, id, 0), null, null, null from reached
  where class in ('pg_cast'::regclass, 'pg_operator'::regclass, 'pg_opclass'::regclass, 'pg_event_trigger'::regclass)
),
-- A view answers for its rule, and a generated column for its expression.
source(class, id, sub, key) as (
  select class, id, sub, concat_ws(':', class, id, sub) from object
  union all
  select w.tableoid, w.oid, 0, concat_ws(':', class, r.oid, 0)
  from relation r join pg_rewrite w on ev_class = r.oid where rulename = '_RETURN'
  union all
  select d.tableoid, d.oid, 0, concat_ws(':', class, attrelid, attnum)
  from attribute join pg_attrdef d on adrelid = attrelid and adnum = attnum where attgenerated <> ''
)
select
  (select json_agg(json_build_object(
    'key', concat_ws(':', class, id, sub), 'kind', kind, 'name', name, 'holder', holder, 'facts', facts,
    'schema', (select case when oid = pg_my_temp_schema() then 'pg_temp' else nspname end from pg_namespace where oid = namespace)
  ) order by sub, id) from object) as objects,
  (select json_agg(json_build_array(key, concat_ws(':', refclassid, refobjid, refobjsubid), deptype) order by id, sub, refobjid, refobjsubid)
   from source join pg_depend on classid = class and objid = id and objsubid = sub) as dependencies,
  json_build_object(
    'major', current_setting('server_version_num')::int / 10000,
    'tablespace', /* if tablespace */ (
      select spcname from pg_tablespace t join pg_database on t.oid = dattablespace where datname = current_database()
    ) /* else tablespace: 'pg_default' */,
    'accessMethod', current_setting('default_table_access_method'),
    'checksBodies', current_setting('check_function_bodies'),
    'lockTimeout', /* if settings */ (select reset_val from pg_settings where name = 'lock_timeout') /* else settings: '0' */,
    'keywords', array(select word from pg_get_keywords() where catcode <> 'U')) as server
