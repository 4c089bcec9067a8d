-- The objects through which a login could write without the gate. p_roles are the login and every role that it can
-- become. A privilege of one can serve another, as when a statement is prepared under the first and run under the second.

-- `ability` goes after "can". is_trusted is as the function of that name gives it.
create type door as (check_name text, object text, ability text, is_trusted boolean);

create function door_at(p_check text, p_catalog oid, p_object oid, p_ability text) returns door stable
return row(p_check, object_name(p_catalog, p_object), p_ability, is_trusted(p_catalog, p_object))::door;

create function can_look_in(p_roles oid[], p_schema oid) returns boolean stable
return exists (select from unnest(p_roles) r where has_schema_privilege(r, p_schema, 'usage'));

create function can_execute(p_roles oid[], p_function oid) returns boolean stable
return exists (select from unnest(p_roles) r where has_function_privilege(r, p_function, 'execute'));

create function can_make_tables(p_roles oid[]) returns boolean stable
return exists (select from unnest(p_roles) r where has_database_privilege(r, current_database(), 'temporary, create')
  or exists (select from pg_namespace where nspname !~ '^pg_' and has_schema_privilege(r, oid, 'create')));

-- Whether the roles can use the object itself. Casts, types and operator classes take no privilege.
create function can_use(p_roles oid[], p_catalog oid, p_object oid) returns boolean stable
return case p_catalog
  when 'pg_proc'::regclass then (
    select can_execute(p_roles, oid) and can_look_in(p_roles, pronamespace) and case prorettype
      when 'trigger'::regtype then can_make_tables(p_roles) else prorettype <> 'event_trigger'::regtype end
    from pg_proc where oid = p_object)
  when 'pg_operator'::regclass then (select can_look_in(p_roles, oprnamespace) from pg_operator where oid = p_object)
  -- SELECT runs a view's query and a table's policies, and lets a temporary table copy its defaults, checks and indexes.
  when 'pg_class'::regclass then (
    select can_look_in(p_roles, relnamespace)
      and exists (select from unnest(p_roles) r where has_any_column_privilege(r, oid, 'select'))
    from pg_class where oid = p_object)
  when 'pg_event_trigger'::regclass then (select evtenabled <> 'D' from pg_event_trigger where oid = p_object)
  else true
end;

-- The relation that a part belongs to, or else the object itself. Nothing for what runs only when a table is written,
-- since the grant to write it is a door of its own.
create function whole_of(p_catalog oid, p_object oid) returns table (catalog oid, id oid) language sql stable
begin atomic
  select case when relation is null then p_catalog else 'pg_class'::regclass end, coalesce(relation, p_object)
  from (select case p_catalog
    when 'pg_rewrite'::regclass then (
      select case when ev_type = '1' and (select relkind from pg_class where oid = ev_class) = 'v' then ev_class else 0 end
      from pg_rewrite where oid = p_object)
    when 'pg_trigger'::regclass then 0
    when 'pg_policy'::regclass then (select polrelid from pg_policy where oid = p_object)
    when 'pg_attrdef'::regclass then (select adrelid from pg_attrdef where oid = p_object)
    when 'pg_constraint'::regclass then (select nullif(conrelid, 0) from pg_constraint where oid = p_object)
    when 'pg_statistic_ext'::regclass then (select stxrelid from pg_statistic_ext where oid = p_object)
    when 'pg_class'::regclass then (select indrelid from pg_index where indexrelid = p_object)
  end) whole (relation)
  where relation is distinct from 0;
end;

-- The object by which the roles can have a function run, or null. What calls it by OID needs no USAGE on its schema;
-- and an aggregate, type, operator class or event trigger needs no EXECUTE either.
create function way_to_run(p_roles oid[], p_function oid) returns text language plpgsql stable as $$
begin
  return (
    with recursive user_of(catalog, id) as (
      select 'pg_proc'::regclass::oid, p_function
      union
      select whole.*
      from user_of used
      join pg_depend d on (d.refclassid, d.refobjid) = (used.catalog, used.id)
      left join pg_proc caller on (caller.tableoid, caller.oid) = (d.classid, d.objid),
      whole_of(d.classid, d.objid) whole
      where caller.prosecdef is not true and case used.catalog
        when 'pg_proc'::regclass then can_execute(p_roles, used.id) or caller.prokind = 'a'
          or d.classid = any ('{pg_type, pg_amproc, pg_event_trigger}'::regclass[])
        when 'pg_class'::regclass then d.classid = any ('{pg_rewrite, pg_policy, pg_proc}'::regclass[])
        else used.catalog = 'pg_operator'::regclass end)
    select object_name(catalog, id) from user_of where can_use(p_roles, catalog, id) limit 1);
end $$;

-- Functions that act with rights other than their caller's. One that is STABLE can still call one that writes, unless it
-- is written in C, as PostGIS's are.
create function function_doors(p_roles oid[]) returns setof door language sql stable
begin atomic
  select d.* from (
    select p.oid, p.prosecdef, case
      when p.proname in ('lo_import', 'lo_export', 'pg_read_file', 'pg_read_binary_file', 'pg_file_write',
                         'pg_file_rename', 'pg_file_unlink') and l.lanname in ('c', 'internal')
        then 'reaches the server''s files'
      when l.lanname in ('c', 'internal') and p.provolatile <> 'v' then null
      when p.prosecdef then format('runs as %s and may write%s', p.proowner::regrole, case
        when p.prosqlbody is null and p.probin is null and not exists (
          select from unnest(p.proconfig) setting where setting like 'search\_path=%pg\_temp')
        then ', and can be made to run its caller''s code, since it sets no search_path that ends in pg_temp' end)
      when not l.lanpltrusted and l.lanispl then format('is written in %I and runs as the server itself', l.lanname)
    end as power
    from pg_proc p join pg_language l on l.oid = p.prolang
    where not is_gate_schema(p.pronamespace)
      and not pg_is_other_temp_schema(p.pronamespace) and p.pronamespace <> pg_my_temp_schema()
    offset 0) f,
  lateral (select way_to_run(p_roles, f.oid) where f.power is not null offset 0) w (way),
  lateral (select object_name('pg_proc'::regclass, f.oid) where way is not null offset 0) n (name),
  door_at(case when f.prosecdef then 'security_definer' else 'grants' end, 'pg_proc'::regclass, f.oid,
          format('call %s%s, which %s', name, ' through ' || nullif(way, name), f.power)) d;
end;

-- Without USAGE on its schema, a table can be reached only by a function whose body was parsed when it was made.
-- setval() takes a sequence by its OID.
create function relation_doors(p_roles oid[]) returns setof door language sql stable
begin atomic
  select d.* from (
    select c.oid, c.relkind, c.relnamespace, string_agg(privilege, ', ') as privileges
    from pg_class c, unnest(case c.relkind
      when 'S' then '{UPDATE}'
      when 'm' then case when current_setting('server_version_num')::integer >= 170000 then '{MAINTAIN}'::text[] end
      else '{INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER}' end) privilege
    where c.relkind in ('r', 'p', 'v', 'm', 'f', 'S') and c.relpersistence <> 't' and c.oid <> 'pg_settings'::regclass
      and exists (select from unnest(p_roles) r where case
        when privilege in ('INSERT', 'UPDATE') then has_any_column_privilege(r, c.oid, privilege)
        else has_table_privilege(r, c.oid, privilege) end)
    group by 1, 2, 3) g,
  door_at('grants', 'pg_class'::regclass, g.oid,
          format('use %s on %s', privileges, object_name('pg_class'::regclass, g.oid))) d
  where g.relkind = 'S' or can_look_in(p_roles, g.relnamespace) or exists (
    select from pg_depend where (refclassid, refobjid, classid) = ('pg_class'::regclass, g.oid, 'pg_proc'::regclass)
      and way_to_run(p_roles, objid) is not null);
end;

create function other_doors(p_roles oid[]) returns setof door language sql stable
begin atomic
  select distinct d.* from unnest(p_roles) r, lateral (
    select 'grants', tableoid, oid, 'create objects in' from pg_namespace
    where nspname !~ '^pg_(toast_)?temp' and has_schema_privilege(r, oid, 'create')
    union all
    select 'grants', tableoid, oid, 'create schemas in' from pg_database
    where datname = current_database() and has_database_privilege(r, oid, 'create')
    union all
    select 'grants', 'pg_largeobject'::regclass::oid, l.oid, 'use UPDATE on'
    from pg_largeobject_metadata l, aclexplode(l.lomacl) a
    where a.privilege_type = 'UPDATE' and a.grantee in (0, r) and l.lomowner <> all (p_roles)
    union all
    select 'grants', d.tableoid, d.oid, 'write what is created from now on, by the'
    from pg_default_acl d, aclexplode(d.defaclacl) a
    where a.grantee in (0, r) and d.defaclrole <> all (p_roles)
      and a.privilege_type in ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'TRIGGER', 'CREATE')
      and (d.defaclnamespace = 0 or d.defaclobjtype = 'S' or can_look_in(p_roles, d.defaclnamespace))
    union all
    select 'foreign_server', tableoid, oid, 'connect through' from pg_foreign_server
    where has_server_privilege(r, oid, 'usage')
    union all
    select 'foreign_server', tableoid, oid, 'connect through' from pg_foreign_data_wrapper
    where has_foreign_data_wrapper_privilege(r, oid, 'usage')
  ) o (check_name, catalog, id, ability),
  door_at(o.check_name, o.catalog, o.id, o.ability || ' ' || object_name(o.catalog, o.id)) d;
end;

-- Settings that turn off counting, triggers or the privileges on large objects.
create function setting_doors(p_roles oid[]) returns setof door language plpgsql stable as $$
begin
  return query
  select 'grants', 'setting lo_compat_privileges', 'write every large object, by setting lo_compat_privileges',
         nullif(is_trusted_setting('lo_compat_privileges'), false)
  where current_setting('lo_compat_privileges')::boolean;
  if current_setting('server_version_num')::integer < 150000 then return; end if;
  return query
  select distinct 'grants', 'setting ' || parname, format('use %s on setting %s', a.privilege_type, parname),
         nullif(is_trusted_setting(parname), false)
  from pg_parameter_acl, aclexplode(paracl) a
  where (a.grantee = 0 or a.grantee = any (p_roles)) and (a.privilege_type = 'ALTER SYSTEM'
    or parname in ('track_counts', 'session_replication_role', 'lo_compat_privileges'));
end $$;

create function doors_of(p_roles oid[]) returns setof door language sql stable
begin atomic
  select * from relation_doors(p_roles) union all select * from other_doors(p_roles)
  union all select * from setting_doors(p_roles) union all select * from function_doors(p_roles);
end;
