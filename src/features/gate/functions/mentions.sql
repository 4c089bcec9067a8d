-- What a text may refer to, told from its tokens alone. Where they leave doubt, a name is taken for all that it could be.

-- Its role is relation, target (of a write), call, field (`(x).f`), row (`t.f`), type, command, operator or string.
create type mention as (role text, schema name, name name, piece text);

create function is_name(p_token text) returns boolean immutable
return p_token is not null and (ascii(p_token) not between 0 and 96 and strpos('{|}~', p_token) = 0 or left(p_token, 1) in ('"', '_'));

create function mentions(p_sql text) returns mention[] language plpgsql immutable as $$
declare
  v_pieces text[];
  v_tokens text[];
  v_found mention[] := '{}';
  v_token text;
  v_before text;
  v_after text;
  v_schema name;
  v_first integer;
  v_marks text := '';
  v_expects text;
  v_depth integer := 1;
  -- For each depth of parentheses: whether a comma leads to another relation, and the WITH query being defined.
  v_in_from boolean[] := '{false}';
  v_defining name[] := '{null}';
  -- The WITH queries in scope, which hide relations of the same name, and the depth of each.
  v_queries name[] := '{}';
  v_query_depths integer[] := '{}';
begin
  select array_agg(piece order by place), array_agg(token order by place) into v_pieces, v_tokens
  from unnest(pieces(p_sql)) with ordinality p (piece, place), token_of(piece) token where token is not null;

  for at in 1..coalesce(cardinality(v_tokens), 0) loop
    v_token := v_tokens[at];
    -- A dot that joins no names, as in .5 or 1..n, is a mark like any other.
    if v_tokens[at + 1] = '.' and not (is_name(v_tokens[at + 2]) and (is_name(v_token) or v_token in (')', ']'))) then
      v_tokens[at + 1] := '..';
    end if;
    v_after := coalesce(v_tokens[at + 1], ';');
    -- A qualified name is taken at its last part, with the token that comes before its first.
    continue when v_token = '.' or v_after = '.' and v_token not in (')', ']') and v_tokens[at - 1] is distinct from '.';
    v_first := at;
    while v_tokens[v_first - 1] = '.' and v_tokens[v_first - 2] not in (')', ']') loop v_first := v_first - 2; end loop;
    v_before := coalesce(v_tokens[v_first - 1], ';');
    v_schema := case when v_first < at then name_of(v_tokens[at - 2]) end;

    -- In `insert into t with q as (..) select .. returning`, q is the select's alone.
    if v_token in (')', ']', ';', 'loop', 'returning', 'conflict') then
      while v_query_depths[cardinality(v_queries)] >= v_depth loop v_queries := trim_array(v_queries, 1); end loop;
    end if;

    if v_token in ('(', '[') then
      v_depth := v_depth + 1;
      v_in_from[v_depth] := v_expects = 'relation';
      v_defining[v_depth] := null;
      if v_expects = 'query' then v_expects := null; end if;
    elsif v_token in (')', ']', ';') then
      v_depth := case v_token when ';' then 1 else greatest(v_depth - 1, 1) end;
      v_expects := null;
      if v_token = ';' then v_in_from[1] := false; end if;
      if v_token = ')' and v_defining[v_depth] is not null and v_after <> 'as' then
        v_queries := v_queries || v_defining[v_depth];
        v_query_depths[cardinality(v_queries)] := v_depth;
        if v_after <> ',' then v_defining[v_depth] := null; end if;
      end if;
    elsif v_token = ',' then
      v_expects := case when v_defining[v_depth] is not null then 'query' when v_in_from[v_depth] then 'relation' end;
    elsif v_token = '''' then
      if v_before not in ('raise', 'exception', 'warning', 'notice', 'info', 'log', 'debug') then
        v_found := v_found || row('string', null, null, v_pieces[at])::mention;
      end if;
    elsif strpos('+-*/<>=~!@#%^&|`?', v_token) > 0 then
      v_marks := v_marks || v_token;
      continue when strpos('+-*/<>=~!@#%^&|`?', v_after) > 0;
      v_found := v_found || row('operator', null, null, v_marks)::mention;
      v_marks := '';
    elsif v_first = at and v_before <> '.' and (
      v_token in ('from', 'using', 'table', 'into', 'with', 'select', 'where', 'group', 'order', 'returning', 'only', 'lateral')
      or v_token = 'join' and v_in_from[v_depth] and v_expects is distinct from 'relation'
      or v_token = 'update' and v_expects is null and v_after <> '(' or v_token = 'recursive' and v_expects = 'query')
    then
      continue when v_token in ('only', 'lateral', 'recursive') or v_token = 'group' and v_before = 'within'
        or v_token = 'with' and v_after in ('ordinality', 'time')
        or v_before = 'distinct' and v_tokens[at - 2] in ('is', 'not') and v_tokens[at - 3] <> '.';
      v_defining[v_depth] := null;
      if v_token in ('from', 'using') then v_in_from[v_depth] := true;
      elsif v_token not in ('join', 'table', 'into', 'update', 'with') then v_in_from[v_depth] := false;
      end if;
      v_expects := case
        when v_token = 'update' or v_before in ('delete', 'insert', 'merge') then 'target'
        when v_token in ('from', 'using', 'join', 'table') then 'relation'
        when v_token = 'with' then 'query' end;
    elsif is_name(v_token) then
      if v_expects = 'query' then
        v_defining[v_depth] := case when v_after in ('as', '(') then name_of(v_token) end;
      elsif v_expects = 'target' or v_expects = 'relation' and v_after <> '(' and (v_first < at or name_of(v_token) <> all (v_queries)) then
        v_found := v_found || row(v_expects, v_schema, name_of(v_token), null)::mention;
      end if;
      -- The rows of a function in FROM can be of any type, so `t.f` can then mean any function.
      if v_expects = 'relation' and (v_after = '(' or v_token ~ '^(current_|local|session_user|system_user|user)') then
        v_found := v_found || row('function in from', null, null, null)::mention;
      end if;
      v_found := v_found || row(case
        when v_before in (':', 'as') or v_after in ('''', '%') then 'type'
        when v_before in (';', 'begin', 'then', 'else', 'loop') and v_first = at and v_after not in ('when', 'else', 'end')
          and strpos('+-*/<>=~!@#^&|`?:[,)', v_after) = 0 then 'command'
        else 'word' end, v_schema, name_of(v_token), v_token)::mention;
      if v_after = '(' or v_first < at or v_before = '.' then
        v_found := v_found || row(case when v_after = '(' then 'call' when v_before = '.' then 'field' else 'row' end,
                                  case when v_after = '(' then v_schema end, name_of(v_token), null)::mention;
      end if;
      if v_after <> '.' then v_expects := null; end if;
    end if;
  end loop;
  return v_found;
end $$;
