-- The objects besides schemas, extensions, relations, types and routines. Some belong to no schema.
select
  tableoid as catalog, oid, stxnamespace as namespace, stxname as bare_name, stxowner as owner,
  array[pg_get_statisticsobjdef(oid), 'statistics ' || nullif(stxstattarget, -1)] as lines
from pg_statistic_ext
union all
-- The locale's columns differ from one major version to the next.
select tableoid, oid, collnamespace, collname, collowner, array(
  select substr(key, 5) || ' ' || value from jsonb_each_text(to_jsonb(c))
  where key not in ('oid', 'collname', 'collnamespace', 'collowner', 'collversion') order by key collate "C"
)
from pg_collation c
union all
select tableoid, oid, oprnamespace, oprname, oprowner, array[
  'function ' || oprcode::regprocedure,
  'commutator ' || nullif(oprcom, 0)::regoperator, 'negator ' || nullif(oprnegate, 0)::regoperator,
  'restrict ' || nullif(oprrest::oid, 0)::regproc, 'join ' || nullif(oprjoin::oid, 0)::regproc,
  case when oprcanhash then 'hashes' end, case when oprcanmerge then 'merges' end
]
from pg_operator
union all
select tableoid, oid, cfgnamespace, cfgname, cfgowner, array(
  select format('%s: %s', alias, string_agg(mapdict::regdictionary::text, ', ' order by mapseqno))
  from pg_ts_config_map join ts_token_type(cfgparser) on tokid = maptokentype
  where mapcfg = c.oid group by alias order by alias collate "C"
)
from pg_ts_config c
union all
select tableoid, oid, dictnamespace, dictname, dictowner,
  array[(select 'template ' || quote_ident(tmplname) from pg_ts_template where oid = dicttemplate), dictinitoption]
from pg_ts_dict
union all
select tableoid, oid, null, '', null, array[
  case castmethod when 'f' then 'with function ' || castfunc::regprocedure when 'i' then 'with inout' else 'without function' end,
  case castcontext when 'a' then 'as assignment' when 'i' then 'as implicit' end
]
from pg_cast c
-- Lower OIDs are PostgreSQL's own, and a range type brings a cast with it.
where oid >= 16384 and not exists (select from pg_depend where (classid, objid, deptype) = (c.tableoid, c.oid, 'i'))
union all
select tableoid, oid, nullif(defaclnamespace, 0), '', null, array(
  select format(
    'grant %s to %s%s', privilege_type, coalesce(nullif(grantee, 0)::regrole::text, 'public'),
    case when is_grantable then ' with grant option' end
  ) collate "C"
  from aclexplode(defaclacl) order by 1
)
from pg_default_acl
/* if event_triggers */
union all
select tableoid, oid, null, evtname, evtowner, array[
  format('on %s execute %s', evtevent, evtfoid::regprocedure),
  'when tag in ' || array_to_string(evttags, ', '),
  case evtenabled when 'D' then 'disabled' when 'R' then 'enabled replica' when 'A' then 'enabled always' end
]
from pg_event_trigger
/* end event_triggers */
/* if publications */
union all
select tableoid, oid, null, pubname, pubowner, array(
  select substr(key, 4) from jsonb_each_text(to_jsonb(p)) where value = 'true' and key <> 'pubname' order by key collate "C"
) || array(
  select concat_ws(
    ' ', format('table %I.%I', schemaname, tablename), to_jsonb(t) ->> 'attnames', 'where ' || (to_jsonb(t) ->> 'rowfilter')
  ) collate "C"
  from pg_publication_tables t where t.pubname = p.pubname and not puballtables order by 1
)
from pg_publication p
/* end publications */
