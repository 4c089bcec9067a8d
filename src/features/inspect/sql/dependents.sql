-- The rows are found in dependents.ts. Passing them through the server gives them the caps and shapes of any other rows.
select dependent.*
from asked, jsonb_to_recordset(asked.rest -> 'dependents') dependent(
  "table" text, columns text[], "references" text, referenced text[], "constraint" text, on_delete text, depth int4, row_count int8
)
