/**
 * A FROM item with the rows of pg_constraint for each foreign key from or to one of `relations`, which is SQL for an array
 * of OIDs. No index has `confrelid`, but a key depends on the columns at both of its ends.
 */
export const keysOf = (relations: string): string => `(
  select key.* from (
    select distinct objid from unnest(${relations}) ends (oid),
      lateral (select classid, objid from pg_depend where refclassid = 'pg_class'::regclass and refobjid = ends.oid offset 0) tied
    where classid = 'pg_constraint'::regclass
  ) found, lateral (select * from pg_constraint where oid = objid and contype = 'f' offset 0) key)`;

/** SQL in a file writes it as `:keys_of(name)`. */
export const withKeys = (sql: string): string =>
  sql.replace(/:keys_of\(([^)]+)\)/g, (_, relations) => keysOf(relations));
