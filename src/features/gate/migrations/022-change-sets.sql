-- A proposal may be several statements, which `sql` then only shows, or the undo of an earlier one.
alter table proposals add statements text[], add undoes bigint;
alter table states add undone_by bigint;

-- What it takes to undo a kept change. It holds rows that the agent may not read, so no view or reply gives it out.
alter table row_values add kept_rows jsonb;
