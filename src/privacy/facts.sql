-- What privacy needs to know of the relations whose OIDs are in the setting afpsql.wanted, and of those near them: their
-- parents and children, what their definitions and policies read, and what their foreign keys refer to. $1 asks for stamps.
with recursive wanted (oid, hops) as (
  select unnest(current_setting('afpsql.wanted')::oid[]), 0
  union
  select near.oid, hops + near.cost from wanted w, lateral (
    select inhparent, 0 from pg_inherits where inhrelid = w.oid
    union all select inhrelid, 0 from pg_inherits where inhparent = w.oid
    union all select confrelid, 1 from pg_constraint where conrelid = w.oid and contype = 'f' and hops = 0
    union all select m[1]::oid, 0 from pg_rewrite, regexp_matches(ev_action::text, ':relid ([0-9]+)', 'g') m
      where ev_class = w.oid and ev_type = '1' and w.oid >= 16384
  ) near (oid, cost)
)
select to_json(facts) as facts from (
  select c.oid::int8, n.nspname as schema, c.relname as name, c.relkind as kind,
    case when $1::bool then (select sum(hashtext(stamp)) from (STAMPS) stamps (stamp)) end as stamp,
    row_security_active(c.oid) as "isUnderPolicies",
    array (select inhparent::int8 from pg_inherits where inhrelid = c.oid) as parents,
    array (select inhrelid::int8 from pg_inherits where inhparent = c.oid) as children,
    array (
      select to_json(seen) from (
        select a.attname as name, a.attnum as number,
          case base.typtype when 'e' then 'enum' when 'c' then 'record' else base.typname end as type,
          case when base.typnamespace = 11 then 'pg_catalog' else (select nspname from pg_namespace where oid = base.typnamespace) end as "typeSchema",
          -- The database's default collation is always deterministic.
          a.attcollation in (0, 100) or (select collisdeterministic from pg_collation where oid = a.attcollation) as "isExact",
          case when a.attgenerated <> '' then (
            select json_build_object('sql', pg_get_expr(adbin, adrelid),
              'from', array (select m[1]::int from regexp_matches(adbin::text, ':varattno ([0-9]+)', 'g') m))
            from pg_attrdef where adrelid = c.oid and adnum = a.attnum) end as generated
        from pg_attribute a, lateral (
          -- Only a user's type or information_schema's can be a domain, and a recursive query for each column is slow.
          select typname, typnamespace, typtype from pg_type where oid = case when a.atttypid < 10000 then a.atttypid else (
            with recursive types (oid, below) as (
              select oid, typbasetype from pg_type where oid = a.atttypid
              union all select t.oid, t.typbasetype from types join pg_type t on t.oid = below)
            select oid from types where below = 0) end
          offset 0
        ) base
        where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped order by a.attnum
      ) seen
    ) as columns,
    coalesce((
      select conkey from pg_constraint where conrelid = c.oid and contype = 'p' and not condeferrable
        and true = all (select has_column_privilege(c.oid, unnest(conkey), 'select'))
    ), '{}') as "primaryKey",
    array (
      select json_build_object('column', own, 'relation', confrelid::int8, 'referenced', other)
      from pg_constraint, unnest(conkey, confkey) pair (own, other) where conrelid = c.oid and contype = 'f'
    ) as "foreignKeys",
    array (
      select json_build_object('isClustered', indisclustered, 'isPartial', indpred is not null,
        'keys', array_remove((indkey::int2[])[0:indnkeyatts - 1], 0::int2)
          || array (select m[1]::int2 from regexp_matches(indexprs::text, ':varattno ([0-9]+)', 'g') m))
      from pg_index where indrelid = c.oid
    ) as indexes,
    array (
      select json_build_object('relation', relation::int8, 'column', number, 'isOwner', owns) from (
        select refobjid, refobjsubid, true from pg_depend
          where (classid, objid, refclassid) = (c.tableoid, c.oid, c.tableoid) and deptype in ('a', 'i')
        union all select indrelid, unnest(indkey), true from pg_index where indexrelid = c.oid
        union all select adrelid, adnum, false from pg_depend join pg_attrdef d on (d.tableoid, d.oid) = (classid, objid)
          where (refclassid, refobjid) = (c.tableoid, c.oid)
      ) served (relation, number, owns) where c.relkind in ('S', 'i', 'I')
    ) as serves,
    array (
      select unnest(partattrs::int2[] || array (select m[1]::int2 from regexp_matches(partexprs::text, ':varattno ([0-9]+)', 'g') m))
      from pg_partitioned_table where partrelid = c.oid
    ) as "partitionKey",
    case when c.relkind in ('v', 'm') and c.oid >= 16384 then pg_get_viewdef(c.oid) end as definition,
    coalesce(tree.text ~ ':hasTargetSRFs true', false) as "selectsSets",
    exists (
      select from pg_proc f
      where f.oid = any (array (select m[1]::oid from regexp_matches(tree.text, '(?:funcid|fnoid) ([0-9]{5,})', 'g') m))
        and f.oid >= 16384 and (f.provolatile <> 'i' or concat(f.prosrc, f.prosqlbody) ~* '\m(from|execute|relid)\M')
    ) as "callsReader",
    array (
      select json_build_object('name', polname, 'sql', pg_get_expr(polqual, polrelid))
      from pg_policy where polrelid = c.oid and c.relrowsecurity and polqual is not null
    ) as policies,
    array (
      select json_build_object('oid', r.oid::int8, 'name', r.relname, 'isVisible', pg_table_is_visible(r.oid),
        'schema', (select nspname from pg_namespace where oid = r.relnamespace))
      from pg_class r where r.oid = any (array (
        select m[1]::oid from (select tree.text union all select polqual::text from pg_policy where polrelid = c.oid) trees (text),
          regexp_matches(trees.text, ':relid ([0-9]+)', 'g') m))
    ) as reads
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
    left join lateral (
      select ev_action::text from pg_rewrite where ev_class = c.oid and ev_type = '1' and c.oid >= 16384
    ) tree (text) on true
  where c.oid = any (array (select oid from wanted))
) facts
