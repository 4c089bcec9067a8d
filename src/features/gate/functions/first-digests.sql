-- Proposals that were held under a digest of version 1, which pinned the rows of the statement's own tables and only
-- the counts of the others.

create function first_digest_of(p_job job) returns text language plpgsql stable as $$
begin
  if p_job.kind = 'ddl' then
    return digest_of((effect_of(p_job) - 'rewritten')::text);
  end if;
  return digest_of(array(
    select row(under, sum((tally).inserted), sum((tally).updated), sum((tally).deleted))::text
    from unnest(p_job.written) group by under
    union all
    select row(w.under, only_columns((c.before).cells, s.columns),
               only_columns((c.after).cells, s.columns) - c.deferred, c.deferred)::text
    from unnest(p_job.written) w, shape_of(w.under) s, unnest(w.changes) c
    where w.under in (select relation from unnest(p_job.targets))));
end $$;

-- Whether the approval can only have been of these rows: those that it didn't pin follow from a foreign key, and have
-- not changed since it was proposed.
create function is_all_pinned_by_first(p_job job, p_id bigint) returns boolean language plpgsql stable as $$
declare
  v_age integer := (select age(xmin) from proposals where id = p_id);
begin
  return coalesce(p_job.ddl_effect -> 'rewritten', '[]') = '[]' and not exists (
    select from unnest(p_job.written) w, unnest(w.changes) c
    where (w.tally).relation not in (select relation from unnest(p_job.targets))
      and (c.action is null or age((c.before).made_by) <= v_age));
end $$;

-- Puts an approved proposal back before the approvers, with all of its rows.
create function held_again(p_agent agents, p_id bigint, p_job job, p_refusal jsonb) returns jsonb language plpgsql as $$
declare
  v_held record;
begin
  p_job.keep := false;
  p_job.digest_version := null;
  v_held := hold(p_agent, p_id, p_job);
  if v_held.reply ->> 'outcome' <> 'held' then return v_held.reply; end if;
  perform store_pins(p_id, v_held.job);
  return v_held.reply || only_columns(p_refusal, '{outcome,check,reason}');
end $$;
