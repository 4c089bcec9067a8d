select 'warning', 'unindexed_foreign_key', relation::regclass || definition, evidence, steps
from wanted_index join index_steps using (relation, definition)
