-- Running allowed DDL as the executor, within what the executor owns.

-- Nothing here makes code, changes who may do what, or fills a table with rows that no approver saw.
create function supported_ddl() returns text[] immutable
return array['CREATE TABLE', 'ALTER TABLE', 'DROP TABLE', 'CREATE INDEX', 'ALTER INDEX', 'DROP INDEX',
             'CREATE VIEW', 'ALTER VIEW', 'DROP VIEW', 'CREATE SEQUENCE', 'ALTER SEQUENCE', 'DROP SEQUENCE', 'COMMENT'];

-- The relations that the current user owns, and their parts: types, defaults, constraints, rules.
create function own_objects() returns table (class oid, object oid, internal boolean) language sql stable
begin atomic
  with recursive own (class, object, internal) as (
    select 'pg_class'::regclass::oid, oid, false from pg_class
    where pg_has_role(relowner, 'usage') and relnamespace <> 'pg_toast'::regnamespace
    union
    select d.classid, d.objid, own.internal or d.deptype = 'i'
    from own join pg_depend d on d.refclassid = own.class and d.refobjid = own.object
    where d.deptype in ('a', 'i') and d.classid <> 'pg_class'::regclass)
  select * from own;
end;

create function own_object_names() returns text[] language sql stable
begin atomic
  select array(
    select pg_describe_object(class, object, 0) from own_objects() where not internal
    union
    select pg_describe_object(o.class, o.object, a.attnum) || ' ' || format_type(a.atttypid, a.atttypmod)
    from own_objects() o join pg_attribute a on a.attrelid = o.object join pg_class c on c.oid = o.object
    where o.class = 'pg_class'::regclass and c.relkind in ('r', 'p', 'v') and a.attnum > 0 and not a.attisdropped);
end;

-- What DDL must leave as it is: others' relations with their storage and grants, and others' objects that rest on ours.
create function objects_of_others() returns table (name text, state text) language sql stable
begin atomic
  select oid::regclass::text, row(oid, relfilenode, relacl)::text from pg_class
  where not pg_has_role(relowner, 'usage') and relpersistence <> 't'
  union all
  select pg_describe_object(d.classid, d.objid, d.objsubid), row(d.classid, d.objid, d.objsubid)::text
  from pg_depend d join own_objects() o on d.refclassid = o.class and d.refobjid = o.object
  where d.deptype = 'n' and (d.classid, d.objid) not in (select class, object from own_objects());
end;

-- The tables among p_files whose storage has been replaced, as ALTER COLUMN TYPE does, with the rows that they hold.
create function rewritten_since(p_files jsonb) returns jsonb language plpgsql set row_security = off as $$
declare
  v_table regclass;
  v_count bigint;
  v_rewritten jsonb := '[]';
begin
  for v_table in
    select oid from pg_class where p_files ->> oid::text <> relfilenode::text order by table_name(oid) collate "C"
  loop
    execute format('select count(*) from only %s', v_table) into v_count;
    v_rewritten := v_rewritten || jsonb_build_object('table', table_name(v_table), 'row_count', v_count);
  end loop;
  return v_rewritten;
end $$;

create function run_ddl(p_job job, p_before tally[], out effect jsonb, out written written[]) language plpgsql as $$
declare
  v_files jsonb := (
    select jsonb_object_agg(oid, relfilenode) from pg_class where relkind = 'r' and pg_has_role(relowner, 'usage'));
  v_others jsonb := (select jsonb_object_agg(state, name) from objects_of_others());
  v_grants jsonb := (select jsonb_object_agg(oid, relacl::text) from pg_class where pg_has_role(relowner, 'usage'));
  v_names text[] := own_object_names();
  v_harmed text;
begin
  perform run_statement(p_job, null);
  if exists (select from pg_class where relnamespace = pg_my_temp_schema()) then
    perform refuse('ddl_scope', 'temporary objects can''t be made through the gate');
  end if;
  written := written_in_the_end(p_job, p_before, '{pg_class, pg_attribute, pg_attrdef, pg_type, pg_constraint, pg_index,
    pg_inherits, pg_partitioned_table, pg_sequence, pg_rewrite, pg_trigger, pg_description, pg_depend, pg_shdepend,
    pg_statistic, pg_statistic_ext, pg_statistic_ext_data}');

  select string_agg(value, ', ') into v_harmed
  from jsonb_each_text(v_others) where not exists (select from objects_of_others() where state = key);
  if v_harmed is not null then
    perform refuse('ddl_scope', 'the statement reaches objects that the executor doesn''t own: %s', v_harmed);
  end if;
  if exists (
    select from jsonb_each_text(v_grants) join pg_class on oid = key::oid where relacl::text is distinct from value)
  then
    perform refuse('ddl_scope', 'the statement ran code that changed grants');
  end if;

  effect := jsonb_build_object(
    'kind', 'postgres.ddl', 'command', p_job.command, 'rewritten', rewritten_since(v_files),
    'created', array(select unnest(own_object_names()) except select unnest(v_names) order by 1),
    'dropped', array(select unnest(v_names) except select unnest(own_object_names()) order by 1));
end $$;
