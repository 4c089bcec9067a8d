/**
 * SQL for the size in bytes of `c`, a row of pg_class. Where pg_relation_size is revoked, it is the size at the last vacuum.
 * The function is called as in `ifExecutable`, and for the same reason.
 */
export const RELATION_SIZE = `case when has_function_privilege('pg_relation_size(regclass, text)'::regprocedure, 'execute')
  then (select word::int8 from ts_stat(format($$select pg_catalog.array_to_tsvector(
    array[coalesce(pg_catalog.pg_relation_size(%s, 'main'), 0)::pg_catalog.text])$$, c.oid)))
  else c.relpages * current_setting('block_size')::int8 end`;
