-- The paths are found in joins.ts. Passing them through the server gives them the caps and shapes of any other rows.
select path.*
from asked, jsonb_to_recordset(asked.rest -> 'paths') path(steps int4, multiplies_at text[], sql text, guessed bool)
