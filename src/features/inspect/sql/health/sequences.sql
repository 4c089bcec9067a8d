-- A sequence ends at its own bound, or at that of a column that it fills. Those with the least room are read first.
with bounded as (
  select
    s.seqrelid as oid,
    s.seqstart as start,
    s.seqincrement as step,
    -- Where counting is taken to begin: a sequence that starts near its end has little left, not all of it.
    case when s.seqincrement > 0 then least(s.seqstart, greatest(s.seqmin, 0)) else greatest(s.seqstart, least(s.seqmax, 0)) end::numeric as first,
    case when s.seqincrement > 0 then least(s.seqmax, narrow.bound) else greatest(s.seqmin, -narrow.bound - 1) end::numeric as last,
    narrow.attrelid,
    narrow.attname
  from sequence s
  left join lateral (
    select a.attrelid, a.attname, case a.atttypid when 'int2'::regtype then 32767 else 2147483647 end as bound
    from (
      select refobjid, refobjsubid from pg_depend where (classid, objid) = ('pg_class'::regclass, s.seqrelid) and refclassid = classid
      union all
      select adrelid, adnum
      from pg_depend join pg_attrdef d on (d.tableoid, d.oid) = (classid, objid)
      where (refclassid, refobjid) = ('pg_class'::regclass, s.seqrelid)
    ) filled(relation, position)
    join pg_attribute a on (a.attrelid, a.attnum) = (filled.relation, filled.position)
    where a.atttypid in ('int2'::regtype, 'int4'::regtype)
    order by bound, a.attinhcount, a.attrelid
    limit 1
  ) narrow on true
  where s.is_readable
),
read as (select * from bounded order by abs(last), oid limit (select most_read from sequence limit 1))
select
  case when used >= 0.9 then 'critical' else 'warning' end,
  'sequence_near_end',
  oid::regclass::text,
  format('It is at %s and ends at %s: %s%% used, %s values left', value, last, trunc(used * 100, 1), greatest(div(last - value, step), 0)),
  case
    when abs(last) >= 9223372036854775807 then 'Nothing is wider than bigint: restart it in an unused range, or renumber the rows'
    else concat(
      case when attname is not null then format(
        'ALTER TABLE %s ALTER COLUMN %I TYPE bigint /* rewrites the table under an exclusive lock */; ', attrelid::regclass, attname
      ) end,
      format('ALTER SEQUENCE %s AS bigint NO %s', oid::regclass, case when step > 0 then 'MAXVALUE' else 'MINVALUE' end)
    )
  end
from (select *, coalesce(pg_sequence_last_value(oid), start) as value from read offset 0) s,
lateral (select (value - first) / nullif(last - first, 0) as used) share
where used >= 0.75
