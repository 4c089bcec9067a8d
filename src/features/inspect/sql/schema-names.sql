select
  name,
  not is_system and exists (select from pg_class where relnamespace = n.oid and relkind in ('r', 'p', 'f', 'v', 'm')) as has_relations
from namespace n
order by name
