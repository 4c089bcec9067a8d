-- Pairing old and new rows into changes: what the approver reads, and what the digest pins.

create type change as (
  relation regclass,
  key jsonb,
  label text,
  before image,
  after image,
  -- The columns that differ; for an inserted or deleted row, all of them.
  columns text[],
  -- The columns whose new values may differ when the change is kept.
  deferred text[]
);

create function only_columns(p_values jsonb, p_columns text[]) returns jsonb language plpgsql immutable strict as $$
begin
  return (select coalesce(jsonb_object_agg(name, p_values -> name), '{}') from unnest(p_columns) name);
end $$;

-- For rows whose key changed or that have none: the columns that hold the same values before and after.
create function unchanged_columns(p_olds image[], p_news image[]) returns text[] language plpgsql immutable as $$
begin
  return array(
    select key
    from (select cells, 1 as side from unnest(p_olds) union all select cells, -1 from unnest(p_news)) i,
      jsonb_each_text(cells)
    group by key having sum(side * hashtext(value)::bigint) = 0);
end $$;

-- Rows that agree in p_by are paired, in the order of their values.
create function paired(p_olds image[], p_news image[], p_by text[], p_columns text[])
returns table (before image, after image) language plpgsql immutable as $$
declare
  v_others text[] := array(select unnest(p_columns) except select unnest(p_by));
begin
  return query
  with ranked as (
    select side, i as image, i.cells - v_others as match,
           row_number() over (partition by side, i.cells - v_others order by i.shown) as rank
    from (values ('old', p_olds), ('new', p_news)) s (side, images), unnest(images) i)
  select o.image, n.image
  from (select * from ranked where side = 'old') o
  full join (select * from ranked where side = 'new') n using (match, rank);
end $$;

-- p_defaults are the columns of a new row that a volatile default filled.
create function changes_of(p_shape shape, p_tally tally, p_olds image[], p_news image[], p_defaults text[])
returns change[] language plpgsql stable as $$
declare
  v_by text[] := coalesce(p_shape.key, p_shape.columns);
  v_unpaired bigint := 0;
  v_pair record;
  v_change change;
  v_changes change[] := '{}';
begin
  if cardinality(p_olds) > 0 and cardinality(p_news) > 0 then
    select count(*) into v_unpaired from (
      select only_columns(cells, v_by) from unnest(p_news) except all
      select only_columns(cells, v_by) from unnest(p_olds)) unpaired;
  end if;
  -- More rows look new than were inserted, so an update changed a key. Its values must not pass for defaults.
  if v_unpaired > p_tally.inserted then
    p_defaults := '{}';
    if p_tally.inserted + p_tally.deleted = 0 then v_by := unchanged_columns(p_olds, p_news); end if;
  end if;

  v_change.relation := p_shape.relation;
  for v_pair in
    select * from paired(p_olds, p_news, v_by, p_shape.columns)
    order by only_columns(coalesce((before).shown, (after).shown), coalesce(p_shape.key, p_shape.columns))
  loop
    v_change.before := v_pair.before;
    v_change.after := v_pair.after;
    v_change.key := only_columns(coalesce((v_pair.before).shown, (v_pair.after).shown), coalesce(p_shape.key, '{}'));
    v_change.label := left(coalesce((v_pair.before).shown, (v_pair.after).shown) ->> p_shape.label, 80);
    select coalesce(array_agg(name), '{}'), coalesce(array_agg(name) filter (
      where name = any ((v_pair.after).stamped) or (v_pair.before).place is null and name = any (p_defaults)), '{}')
    into v_change.columns, v_change.deferred
    from unnest(p_shape.columns) name where (v_pair.before).cells -> name is distinct from (v_pair.after).cells -> name;
    if p_shape.generated <> '{}' then
      v_change.deferred := v_change.deferred || array(
        select key from jsonb_each(p_shape.generated)
        where value ?| v_change.deferred and key <> all (v_change.deferred));
    end if;
    v_changes := v_changes || v_change;
  end loop;
  return v_changes;
end $$;

-- The same for two runs if and only if they wrote the same counts everywhere, and changed the same rows of the targets
-- from the same values to the same values.
create function digest_of(p_written tally[], p_changes change[]) returns text language plpgsql stable as $$
begin
  return digest_of((
    select coalesce(string_agg(line, '' order by line collate "C"), '')
    from (select digest_of(w::text) from unnest(p_written) w
          union all
          select digest_of(row(relation, (before).cells, (after).cells - deferred, deferred)::text)
          from unnest(p_changes)) l (line)));
end $$;

-- The first 100 changes, or as many as fit in 1 MiB, with each value cut at 8192 characters.
create function detail_of(p_job job, p_changes change[], p_complete boolean) returns jsonb language plpgsql stable as $$
declare
  v_change change;
  v_row jsonb;
  v_rows jsonb[] := '{}';
  v_bytes bigint := 0;
  v_long record;
begin
  foreach v_change in array p_changes[:100] loop
    exit when v_bytes > 1024 * 1024;
    v_row := jsonb_build_object(
      'key', case when p_job.keep or (v_change.before).place is not null then v_change.key
                  else v_change.key - v_change.deferred end,
      'label', v_change.label,
      'before', only_columns((v_change.before).shown, v_change.columns),
      'after', only_columns((v_change.after).shown, v_change.columns));
    if v_change.relation <> p_job.targets[1].relation then
      v_row := v_row || jsonb_build_object('table', table_name(v_change.relation));
    end if;
    if v_change.deferred <> '{}' and not p_job.keep then
      v_row := v_row || jsonb_build_object('deferred', v_change.deferred);
    end if;
    if octet_length(v_row::text) > 8192 then
      for v_long in
        select side, key, value
        from unnest('{before,after}'::text[]) side, jsonb_each_text(nullif(v_row -> side, 'null'))
        where length(value) > 8192
      loop
        v_row := jsonb_set(v_row, array[v_long.side, v_long.key], to_jsonb(left(v_long.value, 8192)));
        v_row := jsonb_set(v_row, '{shortened}',
                           (coalesce(v_row -> 'shortened', '[]') - v_long.key) || to_jsonb(v_long.key));
      end loop;
    end if;
    v_bytes := v_bytes + octet_length(v_row::text);
    v_rows := v_rows || v_row;
  end loop;
  return jsonb_build_object(
    'rows', v_rows, 'truncated', not p_complete or cardinality(v_rows) < cardinality(p_changes));
end $$;
