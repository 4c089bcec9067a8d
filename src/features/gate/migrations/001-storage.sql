-- The gate's tables. They outlive an uninstall unless the record is dropped too.

create table agents (
  id bigint generated always as identity primary key,
  name text not null unique,
  login regrole not null unique,
  executor regrole not null,
  description text,
  max_rows integer not null,
  allowed_ddl text[] not null,
  requires_approval boolean not null,
  max_rows_per_window bigint,
  window_seconds integer not null
);

create table assertions (
  name text primary key,
  -- Null binds every agent.
  agent_id bigint references agents on delete cascade,
  sql text not null,
  settings jsonb not null
);

-- A running total, so that what any window holds is the difference of two entries.
create table spending (
  agent_id bigint references agents on delete cascade,
  at timestamptz,
  total bigint,
  primary key (agent_id, at, total)
);

-- agent_id is never reused, so a name registered again owns none of these.
create table proposals (
  id bigint generated always as identity primary key,
  at timestamptz not null default clock_timestamp(),
  agent_id bigint not null,
  agent text not null,
  sql text,
  intent text,
  settings jsonb not null
);

-- Where each proposal stands. Every change here is also an entry in the record.
create table states (
  proposal bigint primary key,
  state text not null check (state in ('refused', 'open', 'held', 'approved', 'denied', 'kept')),
  expires_at timestamptz not null,
  effect jsonb,
  digest text,
  decided_by text,
  reason text
);
create index on states (proposal) where state = 'held';

create table record (
  id bigint generated always as identity primary key,
  at timestamptz not null default clock_timestamp(),
  xact xid8 not null default pg_current_xact_id(),
  actor text not null default session_user,
  agent_id bigint,
  agent text,
  proposal bigint,
  verb text not null,
  outcome text not null,
  failed_check text,
  reason text,
  effect jsonb,
  digest text,
  rows_written bigint,
  approved_by text
);
create index on record (agent_id, id);
create index on record (xact);

-- Users' data, kept apart from the record so that it can be pruned.
create table row_values (
  entry bigint primary key,
  at timestamptz not null default clock_timestamp(),
  proposal bigint not null,
  params text[],
  detail jsonb,
  wide_detail jsonb
);
create index on row_values (proposal, entry);

create function append_only() returns trigger language plpgsql as $$
begin
  raise exception 'the gate''s record is append-only' using errcode = 'insufficient_privilege';
end $$;

create trigger append_only before update or delete or truncate on record execute function append_only();
create trigger append_only before update or delete or truncate on proposals execute function append_only();
alter table record enable always trigger append_only;
alter table proposals enable always trigger append_only;

create view audit as
select r.id as entry, r.at, r.actor, r.agent_id, r.agent, r.proposal, r.verb, r.outcome, r.failed_check as check,
       r.reason, r.approved_by, p.intent, p.sql, r.effect, r.rows_written, r.digest, v.params, v.detail,
       v.wide_detail
from record r
left join proposals p on p.id = r.proposal
left join row_values v on v.entry = r.id;
