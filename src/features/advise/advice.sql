select steps as sql, verified, cost_before, cost_after, size_bytes, saves_percent, statements, query
from wanted_index join index_steps using (relation, method, definition)
order by place
