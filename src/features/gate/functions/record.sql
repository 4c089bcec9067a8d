-- Refusing, and writing down what happened.

-- A refusal is SQLSTATE AG000, with the name of its check as the constraint.
create function refuse(p_check text, p_reason text, variadic p_values text[] default '{}') returns void
language plpgsql as $$
begin
  raise exception using errcode = 'AG000', constraint = p_check, message = format(p_reason, variadic p_values);
end $$;

-- A caught error as the keys of a reply. One that is no refusal of ours is laid to p_check.
create function failure(p_check text, p_sqlstate text, p_message text, p_constraint text, p_detail text, p_hint text)
returns jsonb
return case
  when p_sqlstate = 'AG000' then jsonb_build_object('check', p_constraint, 'reason', p_message)
  -- One that was described where more was known.
  when p_sqlstate = 'AG002' then p_message::jsonb
  -- How the grammar says that its stack is full.
  when p_sqlstate = '42601' and starts_with(p_message, 'memory exhausted') then jsonb_build_object(
    'check', 'size', 'reason', 'the statement nests deeper than the 10000 symbols that PostgreSQL''s parser can hold; flatten it')
  else jsonb_build_object('check', p_check, 'reason', p_message, 'sql_error', jsonb_strip_nulls(jsonb_build_object(
    'sqlstate', p_sqlstate, 'message', p_message,
    'constraint', nullif(p_constraint, ''), 'detail', nullif(p_detail, ''), 'hint', nullif(p_hint, ''))))
end;

-- Appends a reply to the record. The log line is what remains if the caller rolls back.
create function note(p_agent_id bigint, p_agent text, p_verb text, p_reply jsonb, p_params text[] default null,
                     p_kept_rows jsonb default null)
returns void language plpgsql as $$
declare
  v_proposal bigint := p_reply ->> 'proposal';
  v_detail jsonb := nullif(p_reply -> 'detail', 'null');
  v_entry bigint;
begin
  insert into record (agent_id, agent, proposal, verb, outcome, failed_check, reason, effect, digest, rows_written,
                      approved_by)
  values (p_agent_id, p_agent, v_proposal, p_verb, p_reply ->> 'outcome', p_reply ->> 'check',
          left(p_reply ->> 'reason', 4096), nullif(p_reply -> 'effect', 'null'), p_reply ->> 'digest',
          (p_reply ->> 'rows_written')::bigint, p_reply ->> 'approved_by')
  returning id into v_entry;
  if v_proposal is not null and (p_params is not null or v_detail is not null) then
    insert into row_values (entry, proposal, params, detail, wide_detail, kept_rows)
    values (v_entry, v_proposal, p_params, v_detail, p_reply -> 'wide_detail', p_kept_rows);
  end if;
  raise log 'agent_gate: %', jsonb_strip_nulls(jsonb_build_object(
    'actor', session_user, 'agent', p_agent, 'verb', p_verb, 'proposal', v_proposal,
    'outcome', p_reply -> 'outcome', 'check', p_reply -> 'check'));
end $$;

-- The parameters and the rows that were stored with a proposal when it was made.
create function proposed_values(p_proposal bigint) returns setof row_values language sql stable
begin atomic
  select * from row_values where proposal = p_proposal order by entry limit 1;
end;

-- The settings that decide what a statement's text means.
create function meaningful_settings(p_search_path text) returns jsonb language plpgsql stable as $$
begin
  return (
    select jsonb_object_agg(name, current_setting(name)) || jsonb_build_object('search_path', p_search_path)
    from unnest(array['DateStyle', 'IntervalStyle', 'TimeZone', 'timezone_abbreviations', 'lc_monetary', 'lc_numeric',
                      'lc_time', 'default_text_search_config', 'bytea_output', 'xmloption', 'xmlbinary',
                      'session_replication_role']) name);
end $$;
