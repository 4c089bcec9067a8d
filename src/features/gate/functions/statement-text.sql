-- Reading a statement's text: its tokens, its parameters and the functions that it names.
-- PostgreSQL's parser has the last word; it can't be asked for these.

-- A block comment, with others inside it up to p_depth deep.
create function comment_pattern(p_depth integer) returns text immutable
return repeat('/\*(?:[^*/]|\*(?!/)|/(?!\*)|', p_depth) || '[^*/]' || repeat(')*\*/', p_depth);

-- Cuts SQL into pieces that join up to it again. No pattern can find the end of a dollar quote with a tag, so that
-- takes the rest of the text, which is cut again from its true end.
create function pieces(p_sql text) returns text[] language plpgsql immutable as $pieces$
declare
  c_letter constant text := '[A-Za-z_]|[^\u0001-\u007f]';
  c_tag constant text := '\$(?:' || c_letter || ')(?:[0-9]|' || c_letter || ')*\$';
  -- An escape string goes on, escapes and all, after a line break.
  c_continued constant text := '''[ \t\f\v]*(?:--[^\n\r]*)?[\n\r](?:[ \t\n\r\f\v]|--[^\n\r]*[\n\r])*''';
  c_piece constant text := concat_ws('|',
    '[ \t\n\r\f\v]+', '--[^\n\r]*', comment_pattern(8), '/\*', '\$\$(?:[^$]|\$[^$])*\$\$', c_tag || '.*',
    '[eE]''(?:[^''\\]|\\.|''''|' || c_continued || ')*''', '''(?:[^'']|'''')*''', '(?:[uU]&)?"(?:[^"]|"")*"',
    '(?:' || c_letter || ')(?:[0-9$]|' || c_letter || ')*', '\$[0-9]+', '[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?', '.');
  v_pieces text[] := '{}';
  v_rest text := p_sql;
  v_tag text;
  v_length integer;
begin
  for round in 0..1000 loop
    v_pieces := v_pieces || array(select m[1] from regexp_matches(v_rest, c_piece, 'g') m);
    v_rest := v_pieces[cardinality(v_pieces)];
    v_tag := substring(v_rest from '^' || c_tag);
    if v_tag is null then return v_pieces; end if;
    v_length := 2 * length(v_tag) - 1 + nullif(strpos(substr(v_rest, length(v_tag) + 1), v_tag), 0);
    if v_length is null then perform refuse('single_statement', 'a dollar quote is not closed'); end if;
    v_pieces[cardinality(v_pieces)] := left(v_rest, v_length);
    v_rest := substr(v_rest, v_length + 1);
    if v_rest = '' then return v_pieces; end if;
  end loop;
  perform refuse('size', 'the statement has more than 1000 dollar quotes with tags; pass values as parameters');
end $pieces$;

-- A word in lower case, a quoted name after one ", any string as ', and null for white space and comments.
create function token_of(p_piece text) returns text immutable
return case
  when left(p_piece, 1) in (' ', E'\t', E'\n', E'\r', E'\f', chr(11)) or left(p_piece, 2) in ('--', '/*') then null
  when left(p_piece, 1) = '"' then replace(left(p_piece, -1), '""', '"')
  when right(p_piece, 1) = '''' or (left(p_piece, 1) = '$' and right(p_piece, 1) = '$') then ''''
  else lower(p_piece collate "C")
end;

create function name_of(p_token text) returns name immutable
return (case left(p_token, 1) when '"' then substr(p_token, 2) else p_token end)::name;

-- PostgreSQL's time to plan a statement grows with the square of this.
create function nesting_of(p_tokens text[]) returns bigint language plpgsql immutable as $$
begin
  return (
    select max(depth) from (
      select sum((token in ('(', '['))::integer - (token in (')', ']'))::integer) over (order by place)
      from unnest(p_tokens) with ordinality t (token, place)) d (depth));
end $$;

-- One statement, without its semicolon, and with each $n written in as a literal. Unlike a text parameter,
-- a literal takes the type that its place asks for. With p_shared, the last parameters may be for other statements.
create function read_statement(p_sql text, p_params text[], p_shared boolean default false,
                               out sql text, out tokens text[], out wanted numeric) language plpgsql as $$
declare
  v_pieces text[] := pieces(coalesce(p_sql, ''));
  v_literals text[] := array(select '(' || quote_nullable(value) || ')' from unnest(p_params) value);
  v_bytes bigint;
begin
  select array_agg(token_of(piece)) filter (where token_of(piece) is not null), coalesce(max(number), 0),
         sum(case when number between 1 and cardinality(v_literals) then octet_length(v_literals[number]) end)
  into tokens, wanted, v_bytes
  from (select piece, case when left(piece, 1) = '$' then substring(piece from '^\$([0-9]+)$')::numeric end as number
        from unnest(v_pieces) piece) p;

  if '/*' = any (v_pieces) then
    perform refuse('single_statement', 'a comment is not closed, or comments are nested more than 8 deep');
  end if;
  if not tokens[array_position(tokens, ';'):] <@ '{;}' then
    perform refuse('single_statement', 'this is more than one statement; give several as an array, or in a file');
  end if;
  tokens := array_remove(tokens, ';');
  if coalesce(cardinality(tokens), 0) = 0 then perform refuse('single_statement', 'there is no statement'); end if;
  if cardinality(tokens) > 1000 and nesting_of(tokens) > 1000 then
    perform refuse('size', 'the statement nests brackets more than 1000 deep; flatten it');
  end if;
  if wanted > cardinality(v_literals) or wanted < cardinality(v_literals) and not p_shared or array_ndims(p_params) > 1 then
    perform refuse('params', 'the statement takes %s parameters, and %s were given; write an array as one, like {1,2}',
                   wanted::text, cardinality(v_literals)::text);
  end if;
  if v_bytes > 4 * 1024 * 1024 then perform refuse('size', 'the parameters, as often as used, exceed 4 MiB'); end if;

  select string_agg(case when left(piece, 1) = '$' and piece ~ '^\$0*[1-9][0-9]*$'
                         then v_literals[substr(piece, 2)::integer] else piece end, '')
  into sql from unnest(v_pieces) piece where piece <> ';';
end $$;

-- What a proposal may not name itself, though a view or a function of the owner's may: functions that run SQL given as
-- text, and volatile built-ins that are not listed here. Any word may be a call, since (x).f calls f too.
create function screen_names(p_names name[]) returns void language plpgsql as $$
declare
  v_found text;
begin
  select name into v_found from unnest(p_names) name
  where starts_with(name, 'u&"') or name in ('agent_gate', 'agent_gate_internal') limit 1;
  if found then
    perform refuse('functions', 'a proposal can''t name the gate, or write a name in Unicode escapes: %s', v_found);
  end if;

  select p.proname into v_found from pg_proc p
  where p.proname = any (p_names)
    and (runs_text(p.proname) and (p.oid::bigint < 16384 or not is_trusted_function(p.oid))
      or p.oid::bigint < 16384 and p.provolatile = 'v'
        and not 'internal'::regtype = any (p.proargtypes) and p.prorettype <> 'trigger'::regtype
        and p.proname !~ '^(random.*|gen_random_uuid|uuidv[47]|array_sample|array_shuffle|clock_timestamp|timeofday)$'
        and p.proname !~ '^(nextval|currval|lastval|current_query|pg_sleep.*|pg_.*_size|pg_partition_.*)$'
        and p.proname !~ '^(pg_is_in_recovery|pg_blocking_pids|pg_current_wal_.*|pg_last_.*)$')
  limit 1;
  if found then
    perform refuse('functions', '%s() acts beyond what the gate can count and roll back', v_found);
  end if;
end $$;

-- Whether a keyword stands in the statement itself: outside any parentheses, and not as a column's name or label.
create function has_clause(p_tokens text[], p_keyword text) returns boolean language plpgsql immutable as $$
begin
  return p_keyword = any (p_tokens) and exists (
    select from (
      select token, lag(token) over w as previous,
             sum(case token when '(' then 1 when ')' then -1 else 0 end) over w as depth
      from unnest(p_tokens) with ordinality t (token, place) window w as (order by place)) t
    where token = p_keyword and depth = 0 and previous not in ('as', '.'));
end $$;
