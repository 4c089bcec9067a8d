-- Finding the rows that a write touched, as they were and as they are.
--
-- PostgreSQL stamps each row version with the subtransaction that made it (xmin) and that ended it (xmax), so the rows
-- are found whatever the statement's text. A STABLE function goes on seeing the tables as they were when it was called,
-- also after a volatile function that it calls has written to them: that is where the old versions come from.

create type locator as (name text, type text, equals text);

create type shape as (
  relation regclass,
  name name,
  readable boolean,
  columns text[],
  key text[],
  defaulted text[],
  wide text[],
  label text,
  -- For each generated column, the columns that it is computed from.
  generated jsonb,
  -- The columns to look rows up by: the key, or else ctid.
  locators locator[],
  -- SQL for an image's `cells` and `stamped`, of a row named t.
  image_sql text
);

create type image as (
  place text,
  made_here boolean,
  shown jsonb,
  -- Each value as its type prints it. Unlike JSON, this tells any two values apart.
  cells jsonb,
  -- The columns that hold the transaction's own timestamp.
  stamped text[]
);

create function shape_of(p_table regclass) returns shape language plpgsql stable as $$
declare
  v_shape shape;
  v_key smallint[] := (select conkey from pg_constraint where conrelid = p_table and contype = 'p');
begin
  select p_table, c.relname, c.relkind in ('r', 'p') and has_table_privilege(p_table, 'select')
           and has_schema_privilege(c.relnamespace, 'usage'), a.*
  into v_shape
  from pg_class c, lateral (
    select array_agg(attname::text) as columns, array_agg(attname::text) filter (where keyed) as key,
           array_agg(attname::text) filter (where defaulted) as defaulted,
           array_agg(attname::text) filter (where is_wide(base)) as wide,
           (array_agg(attname::text order by array_position('{name,title,label,email,username}', attname::text), attnum)
              filter (where typcategory = 'S' and not keyed))[1] as label,
           case when bool_or(attgenerated <> '') then generated_from(p_table) else '{}' end as generated,
           coalesce(array_agg(row(attname, type, format('operator(%s.=)', home))::locator)
                      filter (where keyed and typcategory <> 'A'), '{"(ctid,tid,=)"}') as locators,
           format('jsonb_object(%L::text[], array[%s]::text[]), array_remove(array[%s]::text[], null)',
                  coalesce(array_agg(attname), '{}'), string_agg(format('format(''%%L'', t.%I)', attname), ', '),
                  -- A trigger in C, such as moddatetime, doesn't round to the column's precision.
                  string_agg(format('case when t.%I in (now(), now()::%s, timezone(''UTC'', now()),
                                     timezone(''UTC'', now())::%2$s) then %1$L end', attname, rounded), ', ')
                    filter (where base in ('timestamp'::regtype, 'timestamptz'::regtype))) as image_sql
    from (
      select a.attname, a.attnum, a.attgenerated, t.typcategory, b.base,
             a.atthasdef or a.attidentity <> '' as defaulted,
             coalesce(a.attnum = any (v_key), false) as keyed, format_type(a.atttypid, a.atttypmod) as type,
             format_type(b.base, greatest(a.atttypmod, t.typtypmod)) as rounded,
             -- An extension's type has its operators beside it.
             case when a.attnum = any (v_key) then coalesce(
               (select typnamespace::regnamespace from pg_type where oid = b.base and typtype = 'b'), 'pg_catalog')
             end as home
      from pg_attribute a,
      lateral (select typcategory, typbasetype, typtypmod from pg_type where oid = a.atttypid offset 0) t,
      lateral (select case t.typbasetype when 0 then a.atttypid else base_type(a.atttypid) end as base) b
      where a.attrelid = p_table and a.attnum > 0 and not a.attisdropped order by a.attnum) a) a
  where c.oid = p_table;
  return v_shape;
end $$;

-- SQL for RETURNING that tells where to look for a written row. It only saves a scan: nothing trusts it.
create function locator_sql(p_shape shape, p_alias text) returns text language plpgsql stable as $$
begin
  return (select format('array[%s]', string_agg(format('pg_catalog.format(''%%s'', %I.%I)', p_alias, name), ', '))
          from unnest(p_shape.locators));
end $$;

-- While others hold a row's key, its xmax is a multixact, of which the writer is one member. p_since is
-- mxid_age('1') from before the write: only multixacts made since then can be ours, and are safe to look up.
create function ended_with_others(p_xmax xid, p_stamp xid, p_since integer) returns boolean
language plpgsql stable as $$
begin
  if mxid_age(p_xmax) not between 1 and mxid_age('1')::bigint - p_since then return false; end if;
  return exists (select from pg_get_multixact_members(p_xmax) where xid = p_stamp and mode in ('upd', 'nokeyupd'));
end $$;

-- The condition that finds the rows with p_keys, each an array of values; with null, every row.
create function lookup_sql(p_shape shape, p_keys jsonb) returns text language plpgsql stable as $$
begin
  if p_keys is null then return 'true'; end if;
  return (
    select case count(*)
      when 1 then min(format('t.%I %s any (%s)', name, equals, list))
      else format('exists (select from unnest(%s) k (%s) where %s)',
                  string_agg(list, ', '), string_agg(quote_ident(name), ', '),
                  string_agg(format('t.%I %s k.%1$I', name, equals), ' and ')) end
    from unnest(p_shape.locators) with ordinality l (name, type, equals, place),
    format('%L::%s[]', array(select k ->> (place::integer - 1) from jsonb_array_elements(p_keys) k), type) list);
end $$;

-- The rows that meet a condition, in the caller's snapshot. Row-level security may call functions that rely on the
-- agent's search_path.
create function images(p_job job, p_shape shape, p_condition text, p_since integer) returns image[]
language plpgsql stable set search_path from current as $$
declare
  v_sql text := format(
    'select array(select row(concat(t.tableoid, t.ctid), t.xmin = $1, to_jsonb(t.*), %s)::agent_gate_internal.image
                  from %s t where %s)', p_shape.image_sql, p_shape.relation, p_condition);
  v_images image[];
begin
  perform set_config('search_path', concat_ws(', ', 'pg_catalog', nullif(btrim(p_job.search_path), '')), true);
  execute v_sql into v_images using p_job.stamp, p_since;
  return v_images;
end $$;

-- Volatile, so it sees the write. Rows that were only locked come too, to be told apart from those that were ended.
create function present_images(p_job job, p_shape shape, p_lookup text) returns image[] language plpgsql volatile as $$
begin
  return images(p_job, p_shape, p_lookup || ' and (t.xmin = $1 or t.xmax = $1)', null);
end $$;

create function touched_rows(p_job job, p_shape shape, p_tally tally, p_keys jsonb, p_since integer,
                             out olds image[], out news image[]) language plpgsql stable as $$
declare
  v_lookup text := lookup_sql(p_shape, p_keys);
  v_present image[] := '{}';
begin
  olds := '{}';
  if p_tally.inserted + p_tally.updated > 0 or p_keys is null then
    v_present := present_images(p_job, p_shape, v_lookup);
  end if;
  if p_tally.updated + p_tally.deleted > 0 then
    olds := images(p_job, p_shape, v_lookup || ' and (t.xmax = $1 or t.xmax <> ''0''
                   and agent_gate_internal.ended_with_others(t.xmax, $1, $2))', p_since);
  end if;
  news := array(select i from unnest(v_present) i where i.made_here);
  if cardinality(news) < cardinality(v_present) then
    olds := array(select o from unnest(olds) o
      where not exists (select from unnest(v_present) i where i.place = o.place));
  end if;
end $$;

-- The rows that were written to one target. They are `sound` when they add up with the counters, which they don't if
-- another transaction got to a row first; and `complete` when no row can be missing.
create function captured_rows(p_job job, p_shape shape, p_tally tally, p_keys jsonb, p_since integer,
                              out olds image[], out news image[], out sound boolean, out complete boolean)
language plpgsql stable as $$
begin
  sound := false;
  complete := false;
  if not p_shape.readable then return; end if;
  if p_keys is not null then
    select * into olds, news from touched_rows(p_job, p_shape, p_tally, p_keys, p_since);
    sound := cardinality(news) - cardinality(olds) = p_tally.inserted - p_tally.deleted;
    complete := sound and cardinality(olds) = p_tally.updated + p_tally.deleted;
    if complete then return; end if;
  end if;

  -- An approval needs every row. Merely to show them is not worth a scan of a large table.
  if not p_job.pin and 16 * 1024 * 1024 < (
    select coalesce(sum(pg_relation_size(relid)), pg_relation_size(p_shape.relation))
    from pg_partition_tree(p_shape.relation))
  then
    return;
  end if;
  select * into olds, news from touched_rows(p_job, p_shape, p_tally, null, p_since);
  sound := cardinality(news) - cardinality(olds) = p_tally.inserted - p_tally.deleted;
  -- A row written twice is counted twice and found once. Only row-level security can hide one from a scan.
  complete := sound
    and (cardinality(olds) = p_tally.updated + p_tally.deleted or not row_security_active(p_shape.relation));
end $$;
