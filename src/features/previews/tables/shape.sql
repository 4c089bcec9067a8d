-- A digest of whatever in the definition of table `c` decides a write's reach. It reads alike for every role.
(with family as (
  select c.oid
  union select relid from pg_partition_tree(c.oid)
  union select relid from pg_partition_ancestors(c.oid)
  union select inhrelid from pg_inherits where inhparent = c.oid
)
select hashtextextended(concat(
  (select relnamespace from pg_class where oid = c.oid), c.relname,
  array(select (attname, atttypid, atttypmod, attgenerated) from pg_attribute
    where attrelid = c.oid and attnum > 0 order by attnum),
  array(select distinct coalesce(nullif(conparentid, 0), k.oid) from (select array(table family)) whole (oids), lateral :keys_of(oids) k
    where confrelid = any(oids) order by 1),
  array(select distinct (tgfoid, tgtype, tgenabled) from pg_trigger
    where tgrelid = any(array(table family)) order by 1),
  array(select (oid, ev_enabled) from pg_rewrite where ev_class = c.oid order by 1)
), 0)::text)
