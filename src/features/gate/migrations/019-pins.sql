-- A digest of version 1 covers the rows of a statement's own tables, and only the counts of the others.
alter table states add digest_version integer not null default 1;
alter table states alter digest_version set default 2;

-- What an approval pins. It is users' data, and is pruned with the proposal's row values.
create table pins (
  proposal bigint primary key,
  entry bigint references row_values on delete cascade,
  leeway jsonb not null,
  row_count integer not null,
  wide_detail jsonb not null
);
create index on pins (entry);

-- Every row of a held change, whole, for its approver.
create table pinned_rows (
  proposal bigint references pins on delete cascade,
  place integer,
  detail jsonb not null,
  primary key (proposal, place)
);
