select schema, relname as name, kind, comment
from listed
where relkind in ('v', 'm')
order by schema, relname
