-- Plans the job in the setting afpsql.plan without values, and puts the answer there. Neither a prepared statement nor a
-- hypothetical index ends with its transaction, so this block removes them itself, whatever fails and even on a cancel.
-- It is read under the session's search path.
do $plan$
declare
  job pg_catalog.record;
  prepared pg_catalog.text := pg_catalog.concat('afpsql_plan_', pg_catalog.md5(pg_catalog.clock_timestamp()::pg_catalog.text));
  nulls pg_catalog.text;
  line pg_catalog.text;
  lines pg_catalog.text[] := '{}';
  theirs pg_catalog.oid[];
  made pg_catalog.json;
  is_tried boolean := false;
  failures pg_catalog.text[] := '{}';
begin
  select * into job
  from pg_catalog.json_to_record(pg_catalog.current_setting('afpsql.plan')::pg_catalog.json)
    j(sql pg_catalog.text, options pg_catalog.text, types pg_catalog.regtype[], hypopg pg_catalog.text, indexes pg_catalog.text[]);
  loop
    begin
      if not is_tried then
        is_tried := true;
        if job.hypopg is not null then
          execute pg_catalog.format('select array(select indexrelid from %s.hypopg())', job.hypopg) into theirs;
          execute pg_catalog.format(
            $$select pg_catalog.json_agg(pg_catalog.json_build_object('name', indexname, 'bytes', %1$s.hypopg_relation_size(indexrelid)) order by place)
            from pg_catalog.unnest($1) with ordinality given(definition, place), %1$s.hypopg_create_index(definition)$$, job.hypopg
          ) into made using job.indexes;
        end if;

        if pg_catalog.current_setting('server_version_num')::integer operator(pg_catalog.>=) 160000 then
          for line in execute pg_catalog.format('explain (generic_plan, %s) %s', job.options, job.sql) loop
            lines := pg_catalog.array_append(lines, line);
          end loop;
        else
          perform pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true);
          -- An element of a null array is a null that no domain's constraint is asked about.
          select pg_catalog.string_agg(pg_catalog.format(
            case when typtype operator(pg_catalog.=) 'd' then '(null::%s[])[1]' else 'null' end, type
          ), ', ' order by place) into nulls
          from pg_catalog.unnest(job.types) with ordinality given(type, place)
          join pg_catalog.pg_type t on t.oid operator(pg_catalog.=) type::pg_catalog.oid;
          for attempt in 1..2 loop
            lines := '{}';
            execute pg_catalog.concat('prepare ', prepared, case when nulls is not null then
              pg_catalog.format('(%s)', pg_catalog.array_to_string(job.types, ', ')) end, ' as ', job.sql);
            for line in execute pg_catalog.concat('explain (', job.options, ') execute ', prepared, case when nulls is not null then
              pg_catalog.format('(%s)', nulls) end) loop
              lines := pg_catalog.array_append(lines, line);
            end loop;
            execute pg_catalog.concat('deallocate ', prepared);
            -- The nulls match no partition, which would leave a plan without scans.
            exit when lines::pg_catalog.text operator(pg_catalog.!~) 'Subplans.Removed[^0-9]+[1-9]';
            perform pg_catalog.set_config('enable_partition_pruning', 'off', true);
          end loop;
        end if;
        -- Leaving the block by an error puts the settings back.
        raise sqlstate 'AFPLN';
      end if;

      if exists (select from pg_catalog.pg_prepared_statement() where name operator(pg_catalog.=) prepared) then
        execute pg_catalog.concat('deallocate ', prepared);
      end if;
      if theirs is not null then
        execute pg_catalog.format(
          'select %1$s.hypopg_drop_index(indexrelid) from %1$s.hypopg() where indexrelid operator(pg_catalog.<>) all ($1)', job.hypopg
        ) using theirs;
      end if;
      exit;
    exception
      when sqlstate 'AFPLN' then null;
      when others or query_canceled then
        failures := pg_catalog.array_cat(failures, array[sqlstate, sqlerrm]);
        exit when failures[5] is not null;
    end;
  end loop;
  if failures[1] is not null then
    raise using errcode = failures[1], message = failures[2];
  end if;
  perform pg_catalog.set_config('afpsql.plan', pg_catalog.json_build_object('lines', lines, 'indexes', made)::pg_catalog.text, true);
end
$plan$
