-- Finding the rows that a write touched, as they were and as they are.
--
-- PostgreSQL stamps each row version with the subtransaction that made it (xmin) and that ended it (xmax), so the rows
-- are found whatever the statement's text. A STABLE function goes on seeing the tables as they were when it was called,
-- also after a volatile function that it calls has written to them: that is where the old versions come from.

create function shape_of(p_table regclass) returns shape language plpgsql stable as $$
declare
  v_shape shape;
  v_key smallint[] := (select conkey from pg_constraint where conrelid = p_table and contype = 'p');
begin
  select p_table, c.relname, a.* into v_shape
  from pg_class c, lateral (
    select array_agg(attname::text) as columns, array_agg(attname::text) filter (where keyed) as key,
           array_agg(attname::text) filter (where defaulted) as defaulted,
           array_agg(attname::text) filter (where is_wide(base)) as wide,
           array_agg(attname::text) filter (where typcategory = 'D') as temporal,
           (array_agg(attname::text order by array_position('{name,title,label,email,username}', attname::text), attnum)
              filter (where typcategory = 'S' and not keyed))[1] as label,
           case when bool_or(attgenerated <> '') then generated_from(p_table) else '{}' end as generated,
           coalesce(array_agg(row(attname, type, format('operator(%s.=)', home))::locator)
                      filter (where keyed and typcategory <> 'A'), '{"(ctid,tid,=)"}') as locators,
           format('jsonb_object(%L::text[], array[%s]::text[]), array_remove(array[%s]::text[], null)',
                  coalesce(array_agg(attname), '{}'), string_agg(format('format(''%%L'', t.%I)', attname), ', '),
                  -- A trigger in C, such as moddatetime, doesn't round to the column's precision.
                  string_agg(format('case when t.%I in ($6, $6::%s, $7, $7::%2$s) then %1$L end', attname, rounded), ', ')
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

create function can_read(p_table regclass) returns boolean language plpgsql stable as $$
begin
  return (select relkind in ('r', 'p') and has_table_privilege(oid, 'select')
                 and has_schema_privilege(relnamespace, 'usage') from pg_class where oid = p_table);
end $$;

-- SQL for RETURNING that tells where to look for a written row. It only saves a scan: nothing trusts it.
create function locator_sql(p_shape shape, p_alias text) returns text language plpgsql stable as $$
begin
  return (select format('array[%s]', string_agg(format('pg_catalog.format(''%%s'', %I.%I)', p_alias, name), ', '))
          from unnest(p_shape.locators));
end $$;

-- Whether p_xid is p_stamp, or a later transaction that is still open. Of a row version that we see made, or see
-- ended, that can only be a subtransaction of ours: a block with an exception handler, for one.
create function is_open_since(p_xid xid, p_stamp xid) returns boolean language plpgsql stable as $$
declare
  v_top xid8;
begin
  if p_xid = p_stamp then return true; end if;
  if age(p_stamp)::bigint - age(p_xid) not between 1 and 10000000 then return false; end if;
  v_top := pg_current_xact_id();
  begin
    return pg_xact_status((v_top::text::bigint + age(v_top::xid) - age(p_xid))::text::xid8) = 'in progress';
  exception when invalid_parameter_value then
    -- A frozen row's number, which after a wraparound can seem to lie ahead.
    return false;
  end;
end $$;

-- While others hold a row's key, its xmax is a multixact, of which the writer is one member. Only multixacts made
-- since the write began can be ours, and are safe to look up.
create function may_have_ended(p_xmax xid, p_stamp xid, p_multixacts integer) returns boolean
language plpgsql stable as $$
begin
  if is_open_since(p_xmax, p_stamp) then return true; end if;
  if mxid_age(p_xmax) not between 1 and mxid_age('1')::bigint - p_multixacts then return false; end if;
  return exists (select from pg_get_multixact_members(p_xmax)
                 where mode in ('upd', 'nokeyupd') and is_open_since(xid, p_stamp));
end $$;

-- The rows that meet a condition, in the caller's snapshot.
create function images(p_job job, p_table written, p_source regclass, p_condition text, p_places tid[])
returns image[] language plpgsql stable set search_path from current as $$
declare
  v_sql text := format(
    'select array(select row(t.tableoid, t.ctid, t.xmin, t.xmax, to_jsonb(t.*), %s)::agent_gate_internal.image
                  from %s t where t.tableoid = any ($3) and %s)', (p_table.shape).image_sql, p_source, p_condition);
  v_images image[];
begin
  -- A policy may call functions that rely on the agent's search_path.
  if row_security_active(p_source) then
    perform set_config('search_path', concat_ws(', ', 'pg_catalog', nullif(btrim(p_job.search_path), '')), true);
  end if;
  execute v_sql into v_images using p_job.stamp, p_job.multixacts, p_table.parts, p_places, p_job.given,
    now(), timezone('UTC', now());
  return v_images;
end $$;

-- Volatile, so it sees the write.
create function present_images(p_job job, p_table written, p_source regclass, p_condition text, p_places tid[])
returns image[] language plpgsql volatile as $$
begin
  return images(p_job, p_table, p_source, p_condition, p_places);
end $$;

-- The versions that the write ended and made, among the rows that p_lookup finds.
create function touched_rows(p_job job, p_table written, p_source regclass, p_lookup text,
                             out olds image[], out news image[]) language plpgsql stable as $$
declare
  v_tally tally := p_table.tally;
  v_stamp xid := p_job.stamp;
  v_present image[];
  v_still jsonb;
begin
  olds := '{}';
  if v_tally.updated + v_tally.deleted > 0 then
    olds := images(p_job, p_table, p_source, p_lookup ||
      ' and (t.xmax = $1 or t.xmax <> ''0'' and agent_gate_internal.may_have_ended(t.xmax, $1, $2))', null);
  end if;
  v_present := present_images(p_job, p_table, p_source, case
    when v_tally.inserted + v_tally.updated = 0 then 't.ctid = any ($4)'
    else format('%s and (t.xmin = $1 or t.ctid = any ($4)
                         or age(t.xmin) < %s and agent_gate_internal.is_open_since(t.xmin, $1))',
                p_lookup, age(p_job.stamp)) end, array(select distinct place from unnest(olds)));
  news := array(select i from unnest(v_present) i where i.made_by = v_stamp or is_open_since(i.made_by, v_stamp));
  -- A row that is still there was only locked, or is another's to end. So was one whose ender has committed since.
  v_still := (select jsonb_object_agg(concat(part, place), true) from unnest(v_present));
  olds := array(select o from unnest(olds) o where v_still -> concat(o.part, o.place) is null
                  and (o.ended_by = v_stamp or may_have_ended(o.ended_by, v_stamp, p_job.multixacts)));
end $$;
