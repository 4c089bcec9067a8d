-- Foreign keys whose columns no index starts with. Partitions are checked one by one and reported under their parent.
select
  k.root as relation,
  'btree' as method,
  format('(%s)', array_to_string(k.columns, ', ')) as definition,
  format(
    'No index starts with the columns of %I, so each delete or change of key in %s scans %s',
    min(k.conname::text), min(k.confrelid)::regclass,
    case when bool_or(r.relispartition) then count(distinct r.oid) || ' partition(s)' else 'the table' end
  ) as evidence
from asked, foreign_key k
join relation r on r.oid = k.conrelid
where r.is_asked and r.relname like asked.pattern and r.relkind = 'r' and r.oid not in (table of_extension)
  and r.schema <> 'agent_gate_internal'
  and not exists (
  select from index i
  where i.indrelid = r.oid and i.indisvalid
    and (k.conkey <@ i.keys[1:cardinality(k.conkey)] or i.is_key and i.keys <@ k.conkey)
    and (i.indpred is null or pg_get_expr(i.indpred, r.oid) in (select format('(%s IS NOT NULL)', name) from unnest(k.columns) name))
)
group by k.root, k.columns
