// The SQL that holds a statement's read against the rows that were previewed.

import { ident } from "../../../sql/quote.ts";
import { type DeltaRow, newValue, oldValue, type TableDelta } from "../changes/delta.ts";
import { type Derivation, type Draft, newColumns, oldName } from "../predict/derive/derivation.ts";
import { locators } from "../queries/row-identity.ts";
import { builtIn, rowSet, rowSetColumns } from "../queries/row-set.ts";
import { EXACT_TEXT, setLocally } from "../queries/settings.ts";
import { allOf, asText, type Bindings, cellArray, compare, equal, infix } from "../queries/sql-text.ts";
import { raiseForRows } from "../refusals.ts";
import { columnNames, identityColumns } from "../tables/table.ts";

const MAX_NAMING_COLUMNS = 8;

/** The columns of a draft that hold what `locators` gives. */
function locatorColumns({ table, operation }: TableDelta): string[] {
  if (operation === "insert") return [];
  if (table.key.length === 0) return ["afpsql_leaf", "afpsql_ctid"];
  return [...table.key.map(({ column }) => oldName(table, column)), ...(table.inherited ? ["afpsql_leaf"] : [])];
}

/** True of a matched row, `afpsql_s`, that is one of the delta's. */
export function isPreviewedRow(bindings: Bindings, delta: TableDelta): string {
  const fields = locators(delta);
  const conditions = locatorColumns(delta).map((column, at) =>
    compare(`afpsql_s.${column}`, delta.table.key[at]?.operator ?? builtIn("="), `afpsql_pin.${fields[at]?.name}`),
  );
  return `exists (select from ${rowSet(bindings, fields)} afpsql_pin where ${allOf(conditions)})`;
}

/** For each row, the text by which it is compared: which stored row it is, and its new values. */
export function comparedTexts(delta: TableDelta): string[] {
  const fields = delta.operation === "insert" ? [] : locators(delta);
  return delta.rows.map(({ after }: DeltaRow, at) =>
    JSON.stringify([...fields.map(({ cells }) => cells[at]), ...after]),
  );
}

/** A new row whose key is deferred is named by its first values. */
function naming(delta: TableDelta): string[] {
  const { table, operation, columns, written } = delta;
  const identity = identityColumns(table);
  const known = operation === "insert" ? columns : columnNames(table.columns);
  if (table.key.length > 0 && identity.every((name) => known.includes(name))) return identity;
  return (operation === "insert" ? written.filter((name) => known.includes(name)) : known).slice(0, MAX_NAMING_COLUMNS);
}

/** Previewed rows, and the contents that the read should give for them. */
interface Expected {
  readonly delta: TableDelta;
  readonly contents: readonly string[];
}

/** A query over the expected rows that the read doesn't give. */
function lostRows(
  bindings: Bindings,
  { cte }: Draft,
  variant: number,
  { delta, contents }: Expected,
  outputs: readonly string[],
): string {
  const isNew = delta.operation === "insert";
  const expected = rowSet(bindings, [
    ...rowSetColumns(delta, isNew ? newValue : oldValue, naming(delta)),
    { name: "afpsql_content", type: builtIn("text"), cells: contents },
  ]);
  // A stored row that is now matched in two ways would take either.
  const matches = isNew ? "1" : "pg_catalog.count(*) over (partition by afpsql_leaf, afpsql_ctid)";
  const found = `select ${asText(cellArray([...locatorColumns(delta), ...newColumns(delta)]))} collate pg_catalog."C" as afpsql_found,
    ${matches} as afpsql_matches from ${cte} where ${equal("afpsql_variant", variant)}`;
  // A full join is never planned as a nested loop.
  return `select ${outputs.map(ident).join(", ")}
    from (select *, pg_catalog.row_number() over (partition by afpsql_content collate pg_catalog."C" order by afpsql_n) as afpsql_copy
      from ${expected} afpsql_s) afpsql_e
    full join (select afpsql_found, pg_catalog.count(*) as afpsql_copies from (${found}) afpsql_s
      where ${equal("afpsql_matches", 1)} group by 1) afpsql_f on ${equal("afpsql_content", "afpsql_found")}
    where ${infix("coalesce(afpsql_copy, 0)", ">", "coalesce(afpsql_copies, 0)")} order by afpsql_n`;
}

const READ_HAS_CHANGED = "what the statement read has changed, and it would no longer write what was previewed";

interface Comparing {
  /** SQL. Where it is true, nothing more is read. */
  readonly isUnchanged?: string;
  /** The query gives an array of the lost rows' numbers, and raises no error. */
  readonly lists?: boolean;
}

/** `expected` is in the order of the derivation's deltas. */
export function comparison(
  bindings: Bindings,
  derivation: Derivation,
  expected: readonly Expected[],
  { isUnchanged = "false", lists }: Comparing,
): string {
  const raises = derivation.drafts
    .filter(({ isProbe }) => !isProbe)
    .flatMap((draft) => draft.variants.map((_, variant) => ({ draft, variant })))
    .flatMap(({ draft, variant }, at) => {
      const each = expected[at] as Expected;
      if (each.contents.length === 0) return [];
      const lost = lostRows(bindings, draft, variant, each, lists ? ["afpsql_n"] : naming(each.delta));
      return `(${lists ? lost : raiseForRows(each.delta.table, lost, READ_HAS_CHANGED)})`;
    });
  // Counting the drafts runs all of the statement's text. Only then do the settings change, to print values exactly.
  const exactly = setLocally(EXACT_TEXT).sql;
  const isRead = `(select true from (${exactly} from (${derivation.count}) afpsql_count where count is not null offset 0) afpsql_s)`;
  return derivation.around(
    `select case when ${isUnchanged} then null when ${isRead} then array(${raises.join(" union all ")}) end`,
  );
}
