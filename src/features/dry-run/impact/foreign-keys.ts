// Where foreign keys lead from a table.
import { only, SchemaConstraint, type SchemaRelation } from "./objects.ts";

function keysNaming(table: SchemaRelation): SchemaConstraint[] {
  const users = table.columns.flatMap(({ dependents }) => [...dependents.keys()]);
  return only(SchemaConstraint, new Set(users)).filter(({ target }) => target === table);
}

/** The foreign keys that refer to its rows. */
export const keysPointingAt = (table: SchemaRelation): SchemaConstraint[] => table.withAncestors.flatMap(keysNaming);

interface Cascade {
  /** The roots, and the tables that the followed keys lead to at any depth. */
  readonly tables: ReadonlySet<SchemaRelation>;
  /** Every key that refers to those, followed or not. */
  readonly keys: readonly SchemaConstraint[];
}

/** A key holds for its table's partitions, but not for its heirs. Each key is visited once. */
export function cascadeFrom(roots: Iterable<SchemaRelation>, follows: (key: SchemaConstraint) => boolean): Cascade {
  const tables = new Set(roots);
  const targets = new Set<SchemaRelation>();
  const expanded = new Set<SchemaRelation>();
  const keys: SchemaConstraint[] = [];
  for (const table of tables) {
    for (const target of table.withAncestors.filter((each) => !targets.has(each))) {
      targets.add(target);
      for (const key of keysNaming(target)) {
        keys.push(key);
        if (!follows(key) || expanded.has(key.table)) continue;
        expanded.add(key.table);
        for (const each of key.table.withPartitions) tables.add(each);
      }
    }
  }
  return { tables, keys };
}
