// A trigger is judged by the schema as it is. A change to that could make one of its branches fail, and so show when it is
// taken, or send a deferred trigger's values elsewhere.

import { Failure } from "../../protocol/errors.ts";
import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { loadParser } from "../../sql/parser.ts";
import { CodeLibrary, isCompiled } from "./code/library.ts";
import { Footprint } from "./footprint.ts";
import { type DefinedTable, isAbsentIn, type Surroundings } from "./surroundings.ts";

const WITH_CODE = `select tgrelid::int8 as oid from pg_trigger where not tgisinternal
  union select ev_class::int8 from pg_rewrite where ev_type <> '1' and ev_class >= 16384
  union select inhparent::int8 from pg_inherits`;

/** Throws if such code uses a relation of one of these names, in any schema. */
export async function refuseIfCodeUses(names: readonly string[], surroundings: Surroundings): Promise<void> {
  if ((await surroundings.tablesNamed(names)).length === 0) return;
  const used = await fragileNames(surroundings);
  const name = names.find((each) => used.has(each));
  if (name) {
    throw privacyRefused(
      `a trigger that acts on private values depends on what ${name} is`,
      "The change needs a connection without privacy rules.",
    );
  }
}

async function fragileNames(surroundings: Surroundings): Promise<ReadonlySet<string>> {
  const withCode = await surroundings.rows<{ oid: number }>(WITH_CODE);
  const tables = await surroundings.tables(withCode.map(({ oid }) => oid));
  await readAhead(tables, surroundings);
  const footprint = new Footprint(surroundings);
  for (const table of tables) {
    // A cascade can fire a trigger that waits for a hidden column.
    const triggers = table.triggers.map((trigger) => ({ ...trigger, columns: [] }));
    if (await isFollowed({ ...table, triggers }, footprint)) continue;
    // One that is refused must not hide the others, since it could be dropped.
    for (const trigger of triggers) await isFollowed({ ...table, triggers: [trigger], rules: [] }, footprint);
    for (const rule of table.rules) await isFollowed({ ...table, triggers: [], rules: [rule] }, footprint);
  }
  return footprint.fragileNames;
}

/** False if some write's code is refused. */
async function isFollowed(table: DefinedTable, footprint: Footprint): Promise<boolean> {
  const columns = table.columns.map(({ name }) => name).filter((name) => !isAbsentIn(table, name));
  let isWhole = true;
  for (const operation of ["insert", "update", "delete", "truncate"] as const) {
    await footprint.addCodeOf(table, operation, /^(insert|update)$/.test(operation) ? columns : []).catch((error) => {
      if (!(error instanceof Failure && error.code === "privacy_refused")) throw error;
      isWhole = false;
    });
  }
  return isWhole;
}

/** Reads what their triggers name, and the tables that those may write through keys, in a few round trips for all. */
async function readAhead(tables: readonly DefinedTable[], surroundings: Surroundings): Promise<void> {
  await surroundings.tables(tables.flatMap(({ keys }) => keys.flatMap(({ child, parent }) => [child, parent])));
  const routines = await surroundings.routines(
    tables.flatMap(({ triggers }) => triggers.map(({ routine }) => routine)),
  );
  const library = new CodeLibrary(surroundings, await loadParser());
  await library.load(routines.filter((each) => !isCompiled(each)).map((each) => library.bodyOf(each)));
}
