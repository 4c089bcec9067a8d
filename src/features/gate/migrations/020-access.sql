-- What the gate's owner has named: trusted objects, approvers, and the settings that are fixed for an agent.

-- By name and digest rather than OID, so that trust outlives a restore and ends when the object changes.
create table trusted (
  object text primary key,
  digest text not null,
  reason text,
  trusted_by text not null default session_user,
  trusted_at timestamptz not null default clock_timestamp()
);

create table fixed_settings (
  agent_id bigint references agents on delete cascade,
  setting text,
  value text not null,
  primary key (agent_id, setting)
);

-- A cache of one row: the settings that the database's code reads, and the functions and views that change them.
create table setting_uses (signature text not null, settings text[] not null, setters name[] not null);
insert into setting_uses values ('', '{}', '{}');

create table approvers (
  role regrole primary key,
  -- Not named by the owner, but seen in agent_gate_approver. It counts only while it is a member.
  as_member boolean not null
);

-- The gates in the cluster's other databases, known by the functions that they grant to agent_gate_approver.
create view other_gates as
select distinct granted.dbid, owned.refobjid as owner
from pg_shdepend granted
left join pg_shdepend owned
  on (owned.dbid, owned.classid, owned.objid, owned.deptype) = (granted.dbid, granted.classid, granted.objid, 'o')
where granted.refclassid = 'pg_authid'::regclass and granted.refobjid = to_regrole('agent_gate_approver')
  and granted.classid = 'pg_proc'::regclass
  and granted.dbid <> (select oid from pg_database where datname = current_database());

-- The roles whose members approve here. agent_gate_approver is one role for the whole cluster, so beside another gate a
-- membership counts only if it can't have been meant for that one.
create view approving_roles as
select role from approvers where not as_member or pg_has_role(role, to_regrole('agent_gate_approver'), 'usage')
union
select to_regrole('agent_gate_approver') where not exists (select from other_gates)
union
select m.member from pg_auth_members m join pg_roles grantor on grantor.oid = m.grantor
where m.roleid = to_regrole('agent_gate_approver') and pg_has_role(m.member, m.roleid, 'usage')
  and m.grantor = (select nspowner from pg_namespace where nspname = 'agent_gate_internal')
  and not grantor.rolsuper and not exists (select from other_gates where owner = m.grantor);

-- Whoever has decided here before goes on doing so.
insert into approvers
select distinct r.oid, true from record join pg_roles r on r.rolname = actor
where verb in ('approve', 'deny', 'hold') and outcome <> 'refused';

-- It outlives an uninstall, as the record does.
create function check_auditor() returns boolean language plpgsql stable set search_path from current as $$
begin
  if pg_has_role('agent_gate_approver', 'usage')
     and not pg_has_role((select nspowner from pg_namespace where nspname = 'agent_gate_internal'), 'usage') then
    if not exists (select from approving_roles where pg_has_role(role, 'usage')) then
      raise sqlstate 'AG000' using constraint = 'approver',
        message = format('%s is not an approver in this database', current_user);
    end if;
  end if;
  return true;
end $$;

create or replace view audit as
select r.id as entry, r.at, r.actor, r.agent_id, r.agent, r.proposal, r.verb, r.outcome, r.failed_check as check,
       r.reason, r.approved_by, p.intent, p.sql, r.effect, r.rows_written, r.digest, v.params, v.detail,
       v.wide_detail
from record r
left join proposals p on p.id = r.proposal
left join row_values v on v.entry = r.id
where check_auditor();
