-- For each row of `wanted_index`, the statements that build it while its table takes writes. They go in no transaction.
-- A partitioned table's index can't be built CONCURRENTLY: it is declared empty, and each partition's own is attached.
select w.relation, w.method, w.definition, case
  when (select relkind from pg_class where oid = w.relation) <> 'p' then format(
    'CREATE INDEX %sON %s %s',
    (select 'CONCURRENTLY ' from pg_class where oid = w.relation and relpersistence <> 't'), w.relation::regclass, body
  )
  else (
    with recursive member(oid, parent, path) as (
      select w.relation, 0::oid, '{}'::name[]
      union all
      select inhrelid, inhparent, path || relname
      from member join pg_inherits on inhparent = member.oid join pg_class c on c.oid = inhrelid and c.relkind <> 'f'
    ),
    named as (
      select m.*, c.relkind, c.relnamespace, existing is not null as is_built, coalesce(existing, case
        when octet_length(usual) < 64 and not exists (select from pg_class where (relname, relnamespace) = (usual::name, c.relnamespace))
          then usual
        else format('%s_%s_idx', left(c.relname, 12), left(md5(c.oid || body), 10))
      end) as name
      from member m
      join pg_class c using (oid),
      concat(c.relname, '_', btrim(regexp_replace(lower(w.definition), '[^a-z0-9]+', '_', 'g'), '_'), '_idx') usual,
      lateral (
        select min(i.relname::text) as existing
        from pg_index join pg_class i on i.oid = indexrelid
        where indrelid = c.oid and i.relkind = 'i' and indisvalid and not (indisunique or indisexclusion or i.relispartition)
          and split_part(pg_get_indexdef(indexrelid), ' USING ', -1) = w.method || ' ' || w.definition
      ) built
    )
    select string_agg(step, '; ' order by m.path, rank)
    from named m
    left join named p on p.oid = m.parent,
    lateral (
      select 1, format(
        case m.relkind when 'p' then 'CREATE INDEX %I ON ONLY %s %s' else 'CREATE INDEX CONCURRENTLY %I ON %s %s' end,
        m.name, m.oid::regclass, body
      )
      where not m.is_built
      union all
      select 2, format('ALTER INDEX %s.%I ATTACH PARTITION %s.%I', p.relnamespace::regnamespace, p.name, m.relnamespace::regnamespace, m.name)
      where p.oid is not null
    ) steps(rank, step)
  )
end as steps
from wanted_index w, concat('USING ' || nullif(w.method, 'btree') || ' ', w.definition) body
