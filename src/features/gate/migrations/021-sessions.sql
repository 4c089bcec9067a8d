-- A cache of the tables that each backend has written, whose row counters may still hold those writes.
create unlogged table counted (
  pid integer not null,
  at timestamptz not null,
  tables oid[] not null,
  mark text not null
);

-- Under a publication of all tables, one without a replica identity can't be updated.
alter table setting_uses replica identity full;
