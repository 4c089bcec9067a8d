-- Values that follow the clock too slowly for two runs in one transaction to differ. They add to a proposal's leeway:
--   table operation column form place reading  what stands for a time that lies so far from the day, hour or minute
--   table operation since                      for each column that holds an elapsed time, the column that it counts from
--   periods                                    that there are such readings
--   moved                                      added for a commit that takes times by their readings

-- How far a date or a whole minute lies from the start of this day, hour and minute.
create function period_readings(p_token text) returns text[] language plpgsql stable as $$
declare
  v_at timestamp;
begin
  if p_token !~ '^\d{4}-\d\d-\d\d([ T]\d\d:\d\d:00(Z|[-+][\d:]+)?)?$' then return '{}'; end if;
  begin
    v_at := p_token::timestamptz;
  exception when data_exception then
    return '{}';
  end;
  return array(select format(':%s+%s', unit, extract(epoch from v_at - date_trunc(unit, localtimestamp)))
               from unnest(case length(p_token) when 10 then '{day}' else '{day,hour,minute}' end::text[]) unit);
end $$;

-- The clocks of a further run, in which the day, the hour and the minute are others.
create function tomorrow_now(p_digits integer default 6) returns timestamptz stable
return pg_catalog.timestamptz(now() + interval '25:01', p_digits);

create function tomorrow_localtimestamp(p_digits integer default 6) returns timestamp stable
return tomorrow_now(p_digits)::timestamp;

create function tomorrow_current_date() returns date stable return tomorrow_now()::date;

-- A trigger's clock can't be set ahead, so its spelling is the only sign. Being wrong costs a mark too many, or drift.
create function triggers_spell(p_written written[], p_pattern text) returns boolean language plpgsql stable as $$
begin
  return exists (
    select from unnest(p_written) w, unnest(w.parts || w.under::oid) part,
      lateral (select tgfoid from pg_trigger where tgrelid = part and not tgisinternal offset 0) t
    where (select prosrc from pg_proc where oid = tgfoid) ~* p_pattern);
end $$;

-- The new values that hold a date or a whole minute, other than one that the statement spells out or today's.
create function round_times(p_job job, p_leeway jsonb)
returns table (scope text, name text, value text, supplied boolean, slot text, token text) language plpgsql stable as $$
begin
  return query
  select v.scope, v.name, v.value, v.supplied, s.slot, m[1]
  from (select distinct n.scope, n.name, n.value, n.supplied from new_values(p_job.written, '{}') n
        where n.changed and n.value ~ '\d{4}-\d\d-\d\d(?![ T]\d\d:\d\d:(?!00[^.]|00$))') v,
    regexp_matches(v.value, token_pattern(), 'g') with ordinality t (m, place),
    concat_ws(' ', v.scope, v.name, hashtextextended(form_of(v.value), 0), place) s (slot)
  where period_readings(m[1]) <> '{}' and strpos(p_job.sql, left(m[1], 10)) = 0
    and array[p_leeway ->> (v.scope || ' ' || v.name), p_leeway ->> s.slot, p_leeway ->> (s.slot || ' ' || m[1])]
        && '{any, :today}' is false;
end $$;

-- Lets a time such as current_date + 30 keep its distance from the day of the commit. p_job is a run of p_asked.
create function with_periods(p_agent agents, p_id bigint, p_asked job, p_job job, p_leeway jsonb) returns jsonb
language plpgsql as $$
declare
  v_sql text := p_asked.sql;
  v_tomorrow written[];
  v_by_default text[] := array(
    select concat((tally).relation, ' insert ', unnest(volatile_defaults((tally).relation, true, false)))
    from unnest(p_job.written) where (tally).inserted > 0 and under <> p_job.targets[1].relation);
  v_by_trigger boolean := triggers_spell(
    p_job.written, 'current_date|date_trunc|::\s*date\M|(now\(\)|current_timestamp|localtimestamp)\s*[-+]');
begin
  p_asked := with_clock(p_asked, 'tomorrow');
  if p_asked.sql = v_sql and not v_by_trigger and v_by_default = '{}' then return p_leeway; end if;
  if p_asked.sql <> v_sql and exists (select from round_times(p_job, p_leeway) where supplied) then
    v_tomorrow := coalesce(((trial(p_agent, p_id, p_asked, null)).job).written, '{}');
  end if;

  return p_leeway || (
    with times as (select * from round_times(p_job, p_leeway)),
    following as (
      (select scope, name, value from times where supplied and v_tomorrow is not null
       except select scope, name, value from new_values(coalesce(v_tomorrow, '{}'), '{}'))
      union all
      select scope, name, value from times where not supplied and (v_by_trigger or scope || ' ' || name = any (v_by_default))
    ), marked as (
      select *, case when p_leeway ->> (slot || ' ' || token) ^@ ':' then p_leeway ->> (slot || ' ' || token)
                     else ':' || token end as stand_in
      from times where (scope, name) in (select scope, name from following)
    )
    select coalesce(jsonb_object_agg(key, value), '{}') from (
      select 'periods', jsonb 'true' from marked
      union all
      select scope, coalesce(p_leeway -> scope, '[]') || jsonb_agg(distinct name) from marked group by scope
      union all
      select slot || ' ' || reading, to_jsonb(stand_in) from marked, unnest(token || period_readings(token)) reading
    ) e (key, value));
end $$;

-- Whether a column holds the time between now and another column: as an interval, or in seconds or milliseconds.
create function is_elapsed(p_row jsonb, p_column text, p_since text) returns boolean language plpgsql stable strict as $$
declare
  v_is_number boolean := jsonb_typeof(p_row -> p_column) = 'number';
  v_value numeric;
  v_slack numeric;
  v_from numeric;
  v_to numeric;
begin
  v_value := case when v_is_number then (p_row ->> p_column)::numeric
                  else extract(epoch from (p_row ->> p_column)::interval) end;
  v_slack := power(0.1, least(min_scale(v_value), 5));
  v_from := abs(extract(epoch from now() - (p_row ->> p_since)::timestamptz));
  v_to := abs(extract(epoch from clock_timestamp() - (p_row ->> p_since)::timestamptz));
  -- A small round number is more likely a count.
  return coalesce(abs(v_value) > 100 * v_slack and exists (
    select from unnest(case when v_is_number then '{1, 1000}' else '{1}' end::integer[]) unit
    where abs(v_value) between least(v_from, v_to) * unit - v_slack and greatest(v_from, v_to) * unit + v_slack), false);
exception when data_exception then
  return false;
end $$;

-- Lets what a trigger computes as now() - started go on growing. A table's first row of each operation tells.
create function with_elapsed(p_job job, p_leeway jsonb) returns jsonb language plpgsql stable as $$
begin
  if not triggers_spell(p_job.written, 'now\(\)|_timestamp|localtimestamp') then return p_leeway; end if;
  return p_leeway || (
    with elapsed as (
      select scope, jsonb_object_agg(name, since) as columns
      from unnest(p_job.written) w,
        lateral (select distinct on (operation) operation, columns, (after).shown from unnest(w.changes)) c,
        concat((w.tally).relation, ' ', c.operation) scope, unnest(c.columns) name, unnest((w.shape).temporal) since
      where case when name = any (w.assigned || w.supplied || (w.shape).temporal) or p_leeway -> scope ? name then false
                 else is_elapsed(c.shown, name, since) end
      group by scope)
    select coalesce(jsonb_object_agg(key, value), '{}')
    from elapsed, lateral (values (scope, coalesce(p_leeway -> scope, '[]')), (scope || ' since', columns)) e (key, value));
end $$;
