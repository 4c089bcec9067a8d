-- Objects that the gate's owner has named as trusted: an agent may use them without the gate.

create function is_gate_schema(p_schema oid) returns boolean stable
return p_schema in ('agent_gate'::regnamespace, 'agent_gate_internal'::regnamespace);

-- Such as `function public.wipe(integer)` or `table net.http_request_queue`, whatever the session's language.
create function object_name(p_catalog oid, p_object oid) returns text stable set quote_all_identifiers = off
return (select type || ' ' || case p_catalog when 'pg_proc'::regclass then p_object::regprocedure::text else identity end
        from pg_identify_object(p_catalog, p_object, 0));

-- All that an agent would run by using the object, and with whose rights.
create function definition_of(p_catalog oid, p_object oid) returns text language plpgsql stable as $$
begin
  case p_catalog
  when 'pg_proc'::regclass then
    return (select row(proowner::regrole, prosecdef, lanname, pg_get_function_arguments(p.oid), proconfig, probin, prosrc,
                       pg_get_function_sqlbody(p.oid))
            from pg_proc p join pg_language l on l.oid = prolang where p.oid = p_object);
  when 'pg_class'::regclass then
    return row(
      array(select pg_get_ruledef(oid) from pg_rewrite where ev_class = p_object order by rulename),
      array(select pg_get_triggerdef(oid) || definition_of('pg_proc'::regclass, tgfoid) from pg_trigger
            where tgrelid = p_object and not tgisinternal order by tgname));
  when 'pg_foreign_server'::regclass then
    return (select row(srvoptions) from pg_foreign_server where oid = p_object);
  when 'pg_extension'::regclass then
    return row((select extversion from pg_extension where oid = p_object), array(
      select definition_of(classid, objid) collate "C" from pg_depend
      where (refclassid, refobjid, deptype) = (p_catalog, p_object, 'e')
        and (classid = 'pg_class'::regclass
          or classid = 'pg_proc'::regclass and (select prosecdef from pg_proc where oid = objid))
      order by 1));
  else
    return '';
  end case;
end $$;

-- The settings are those that bear on how a definition's names and constants are written.
create function object_digest(p_catalog oid, p_object oid) returns text stable
set quote_all_identifiers = off set standard_conforming_strings = on set DateStyle = 'ISO, YMD' set TimeZone = 'UTC'
set IntervalStyle = postgres set extra_float_digits = 1 set bytea_output = hex set lc_monetary = 'C'
return encode(sha256(convert_to(definition_of(p_catalog, p_object), getdatabaseencoding())), 'hex');

-- True if the object or its extension is trusted, false if it was and has changed since, and null if it never was.
create function is_trusted(p_catalog oid, p_object oid) returns boolean language plpgsql stable as $$
begin
  return (
    select bool_or(t.digest = object_digest(o.catalog, o.id))
    from (select p_catalog, p_object
          union all
          select refclassid, refobjid from pg_depend where (classid, objid, deptype) = (p_catalog, p_object, 'e')
         ) o (catalog, id)
    join trusted t on t.object = object_name(o.catalog, o.id));
end $$;

-- What a proposal may call. Trust in an extension closes findings, and doesn't hand its functions to the executor.
create function is_trusted_by_name(p_catalog oid, p_object oid) returns boolean stable
return exists (select from trusted
               where object = object_name(p_catalog, p_object) and digest = object_digest(p_catalog, p_object));

create function is_trusted_function(p_function oid) returns boolean stable
return is_trusted_by_name('pg_proc'::regclass, p_function);

create function is_trusted_setting(p_setting text) returns boolean language plpgsql stable as $$
begin
  return exists (select from trusted where object = 'setting ' || p_setting);
end $$;

create function trustable_objects() returns table (object text, catalog oid, id oid) language sql stable
begin atomic
  select object_name(o.catalog, o.id), o.* from (
    select tableoid, oid from pg_proc
    where not is_gate_schema(pronamespace) and (oid >= 16384 or proacl is not null)
    union all
    select tableoid, oid from pg_class
    where not is_gate_schema(relnamespace) and relkind in ('r', 'p', 'v', 'm', 'f', 'S') and relpersistence <> 't'
    union all select tableoid, oid from pg_namespace where not is_gate_schema(oid)
    union all select tableoid, oid from pg_database where datname = current_database()
    union all select tableoid, oid from pg_extension
    union all select tableoid, oid from pg_foreign_server
    union all select tableoid, oid from pg_foreign_data_wrapper
    union all select tableoid, oid from pg_default_acl
    union all select 'pg_largeobject'::regclass::oid, oid from pg_largeobject_metadata where lomacl is not null
  ) o (catalog, id);
end;

-- The one of p_objects that p_given stands for. Its kind, its arguments and the schema public may be left out.
create function object_meant(p_given text, p_objects text[], p_among text) returns text language plpgsql as $$
declare
  c_kind constant text := '^(materialized view|foreign table|foreign-data wrapper|large object|default acl|\w+) ';
  v_given text := replace(btrim(p_given), ', ', ',');
  v_found text[];
begin
  if p_given = any (p_objects) then return p_given; end if;
  v_found := array(
    select distinct object from unnest(p_objects) object, substring(object from c_kind) kind,
      substr(object, length(kind) + 2) qualified,
      unnest(array[qualified, regexp_replace(qualified, '^public\.', '')]) signature,
      unnest(array[signature, split_part(signature, '(', 1)]) name
    where v_given in (name, kind || ' ' || name) order by 1);
  if cardinality(v_found) = 0 then
    perform refuse('name', 'no %s is called %s; write it as gate status does', p_among, to_json(p_given)::text);
  elsif cardinality(v_found) > 1 then
    perform refuse('name', '%s could be any of: %s', to_json(p_given)::text, array_to_string(v_found[:10], '; '));
  end if;
  return v_found[1];
end $$;

create function trusted_json() returns jsonb language plpgsql stable as $$
begin
  return to_jsonb(array(
    select to_jsonb(t) - 'digest' || jsonb_build_object('state', case
      when starts_with(t.object, 'setting ') then 'trusted'
      when o.id is null then 'gone'
      when t.digest = object_digest(o.catalog, o.id) then 'trusted'
      else 'changed' end)
    from trusted t left join trustable_objects() o using (object) order by t.object collate "C"));
end $$;

-- Trusts each object as it is now. `setting NAME` lets agents choose that setting's value.
create or replace function agent_gate.trust(p_objects text[], p_reason text default null) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_objects text[];
  v_digest text;
  v_object text;
begin
  perform check_administrator();
  if coalesce(cardinality(p_objects), 0) = 0 then perform refuse('name', 'name an object to trust'); end if;
  v_objects := array(select object from trustable_objects());
  foreach v_object in array p_objects loop
    if v_object ~ '^setting [\w$.]+$' then
      v_object := lower(v_object collate "C");
      v_digest := '';
    else
      v_object := object_meant(v_object, v_objects, 'object that can be trusted');
      select object_digest(catalog, id) into v_digest from trustable_objects() where object = v_object;
    end if;
    delete from trusted where object = v_object;
    insert into trusted (object, digest, reason) values (v_object, v_digest, p_reason);
    perform note(null, null, 'trust',
      jsonb_build_object('outcome', 'configured', 'reason', concat_ws(': ', v_object, p_reason), 'digest', v_digest));
  end loop;
  return jsonb_build_object('trusted', trusted_json());
end $$;

create or replace function agent_gate.untrust(p_objects text[]) returns jsonb
language plpgsql security definer set search_path from current as $$
declare
  v_object text;
begin
  perform check_administrator();
  if coalesce(cardinality(p_objects), 0) = 0 then perform refuse('name', 'name an object to stop trusting'); end if;
  foreach v_object in array p_objects loop
    v_object := object_meant(v_object, array(select object from trusted), 'trusted object');
    delete from trusted where object = v_object;
    perform note(null, null, 'untrust', jsonb_build_object('outcome', 'configured', 'reason', v_object));
  end loop;
  return jsonb_build_object('trusted', trusted_json());
end $$;
