-- The edges that `joins` walks. A key that partitions declare counts as their parent's, once.
select distinct on (k.root, k.confrelid, k.columns, k.referenced)
  json_build_object('oid', k.root, 'path', k.root::regclass, 'alias', quote_ident(child.relname)) as child,
  json_build_object('oid', k.confrelid, 'path', k.confrelid::regclass, 'alias', quote_ident(parent.relname)) as parent,
  k.columns,
  k.referenced,
  array(select (select oprname from pg_operator where oid = operator) from unnest(k.conpfeqop) operator) as operators,
  exists (select from attribute where attrelid = k.conrelid and attnum = any (k.conkey) and nullable) as nullable,
  k.root = k.conrelid and exists (select from index i where i.indrelid = k.root and i.is_key and i.keys <@ k.conkey) as unique
from foreign_key k
join pg_class child on child.oid = k.root
join pg_class parent on parent.oid = k.confrelid
where k.conparentid = 0 and (child.relpersistence <> 't' or child.relnamespace = pg_my_temp_schema())
