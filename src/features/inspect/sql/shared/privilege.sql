-- What has been granted on each object, to anyone but its owner.
select
  object.catalog,
  object.oid,
  case granted.grantee when 0 then 'public' else granted.grantee::regrole::text end as grantee,
  granted.privileges || coalesce(' (' || quote_ident(object.attname) || ')', '') || granted.option as privileges
from (
  select tableoid, oid, null::name, relowner, relacl from pg_class
  union all select 'pg_class'::regclass::oid, attrelid, attname, 0::oid, attacl from pg_attribute where not attisdropped
  union all select tableoid, oid, null, nspowner, nspacl from pg_namespace
  union all select tableoid, oid, null, proowner, coalesce(proacl, acldefault('f', proowner)) from pg_proc
  union all select tableoid, oid, null, typowner, coalesce(typacl, acldefault('T', typowner)) from pg_type
) object(catalog, oid, attname, owner, acl),
lateral (
  select
    grantee,
    string_agg(distinct privilege_type collate "C", ', ') as privileges,
    case when is_grantable then ' with grant option' else '' end as option
  from aclexplode(object.acl)
  where grantee <> object.owner or grantee = 0
  group by grantee, is_grantable
) granted
where object.acl is not null
