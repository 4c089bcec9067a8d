// A trigger is judged by the schema as it is. A change to that could make one of its branches fail, and so show when it is
// taken, or send a deferred trigger's values elsewhere.

import { Failure } from "../../protocol/errors.ts";
import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { loadParser } from "../../sql/parser.ts";
import { CodeLibrary, isCompiled } from "./code/library.ts";
import { followWoken } from "./code/triggers.ts";
import { wokenBy } from "./code/woken.ts";
import { givenAll, type TableWrite } from "./probes.ts";
import type { DefinedTable, Surroundings } from "./surroundings.ts";

const WITH_CODE = `select tgrelid::int8 as oid from pg_trigger where not tgisinternal
  union select ev_class::int8 from pg_rewrite where ev_type <> '1' and ev_class >= 16384
  union select inhparent::int8 from pg_inherits`;

/** A table is also a type, and a temporary one takes the place of any other of its name, even `text`. */
const NAMED = `select true as found where exists (select from pg_class where relname = any($1::name[]))
  or exists (select from pg_type where typname = any($1::name[]))`;

/** Throws if such code uses a relation or a type of one of these names, in any schema. */
export async function refuseIfCodeUses(names: readonly string[], surroundings: Surroundings): Promise<void> {
  if (names.length === 0 || (await surroundings.rows(NAMED, [names])).length === 0) return;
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
  const parser = await loadParser();
  await readAhead(tables, new CodeLibrary(surroundings, parser));
  const names = new Set<string>();
  // The writes that code leads to need no following, since every table's own code is looked at here.
  for (const write of tables.flatMap(widestWrites)) {
    // A library keeps all that it has loaded, so each write has its own.
    for (const name of await fragileNamesOf(write, new CodeLibrary(surroundings, parser))) names.add(name);
  }
  return names;
}

/** A cascade or a trigger can set any column, also a hidden one. */
function widestWrites(table: DefinedTable): TableWrite[] {
  const all = givenAll(table.columns.map(({ name }) => name));
  return [
    { table, operation: "insert", given: all },
    { table, operation: "update", given: all },
    { table, operation: "delete", given: new Map() },
    { table, operation: "truncate", given: new Map() },
  ];
}

async function fragileNamesOf(write: TableWrite, library: CodeLibrary): Promise<string[]> {
  const names: string[] = [];
  for (const [table, woken] of await wokenBy(library, write, true)) {
    const isFragile = await followWoken(library, { ...write, table }, woken).then(
      (findings) => findings.isFragile,
      (error) => {
        if (!(error instanceof Failure && error.code === "privacy_refused")) throw error;
        // A narrower write may pass by what was refused, and reach a branch that this one didn't.
        return [table, ...library.tables].some(({ privacy }) => privacy.isPrivate);
      },
    );
    if (isFragile)
      names.push(write.table.name, table.name, ...library.tables.map(({ name }) => name), ...library.typeNames);
  }
  return names;
}

/** Reads what their triggers name, in a few round trips for all. */
async function readAhead(tables: readonly DefinedTable[], library: CodeLibrary): Promise<void> {
  const routines = await library.surroundings.routines(
    tables.flatMap(({ triggers }) => triggers.map(({ routine }) => routine)),
  );
  await library.load(routines.filter((each) => !isCompiled(each)).map((each) => library.bodyOf(each)));
}
