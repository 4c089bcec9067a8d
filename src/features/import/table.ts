// The table that a file is loaded into, and how the file's columns fit it.
import { catalogQuery } from "../../catalog/query.ts";
import { readCatalog } from "../../catalog/read.ts";
import type { Context } from "../../core/context.ts";
import { rowsOf } from "../../db/statement.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import { advice, flag, sentences } from "../../protocol/hint.ts";
import { qualified } from "../../sql/quote.ts";
import { relationToWrite } from "../inspect/relation.ts";
import {
  type FileColumn,
  hasMoneyComma,
  MONEY_SAMPLE,
  placeColumns,
  type TypedColumn,
  valueKindOf,
} from "./csv/columns.ts";
import { type FileLayout, looseName } from "./csv/layout.ts";
import { isBlank } from "./csv/records.ts";
import tableSql from "./table.sql?raw";

interface TableColumn extends TypedColumn {
  readonly isNotNull: boolean;
  readonly hasDefault: boolean;
  readonly isGenerated: boolean;
  readonly sequence: string | null;
}

export interface ImportTable {
  readonly schema: string;
  readonly name: string;
  readonly shown: string;
  readonly columns: readonly TableColumn[];
  readonly constraints: readonly {
    readonly name: string;
    readonly isSelfReference: boolean;
    readonly columns: readonly string[];
  }[];
  /** A trigger may fill in what the file lacks. */
  readonly hasTriggers: boolean;
  /** It holds for this role. */
  readonly hasRowSecurity: boolean;
  readonly moneyHasComma: boolean;
}

export type LoadedColumn = TableColumn & FileColumn;

type TableRow = Omit<ImportTable, "columns"> & { readonly columns: readonly (TableColumn & { base: number })[] };

export async function describeTable(name: string, context: Context): Promise<ImportTable> {
  const path = qualified(await relationToWrite(name, context));
  const [found, money] = await readCatalog(context, [catalogQuery(tableSql, [path]), MONEY_SAMPLE]);
  const [row] = rowsOf<TableRow>(found);
  const whole = row && {
    ...row,
    columns: row.columns.map((column) => ({ ...column, kind: valueKindOf(column.base) })),
  };
  const { privacy } = context;
  const table = whole && privacy ? await (await import("./veiled.ts")).visibleTable(whole, privacy, context) : whole;
  if (!table) throw new SqlError({ sqlstate: "42P01", message: `relation "${name}" does not exist` });
  return { ...table, moneyHasComma: hasMoneyComma(money) };
}

/**
 * The file's columns that are loaded, and the names of the others. One that the table lacks is left out unasked only if
 * it can't be a misspelling: if no column but a generated key is left for it to mean.
 */
export function fitColumns(
  table: ImportTable,
  layout: FileLayout,
  path: string,
  skipped: readonly string[],
): { loaded: LoadedColumn[]; ignored: string[] } {
  const isSkipped = (name: string): boolean => skipped.some((each) => looseName(each) === looseName(name));
  const isHeaderless = layout.headerLine === 0;
  const offered = table.columns.filter(({ name, isGenerated }) => !isHeaderless || !(isGenerated || isSkipped(name)));
  const placed = placeColumns(offered, layout, path);
  const loaded = placed.filter(({ name, isGenerated }) => !isGenerated && !isSkipped(name));
  const isAmong = (columns: readonly FileColumn[], index: number): boolean =>
    columns.some((each) => each.index === index);
  const named = layout.names.findLastIndex((name) => !isBlank(name)) + 1;
  const names = layout.names.slice(0, named).map((name, index) => name.trim() || `column_${index + 1}`);
  const unknown = names.filter((name, index) => !isAmong(placed, index) && !isSkipped(name));
  const unfilled = table.columns.filter(
    ({ name, isGenerated }) => !isGenerated && !loaded.some((each) => each.name === name),
  );
  const meant = unfilled.filter(({ name, sequence }) => !sequence && !isSkipped(name)).map(({ name }) => name);
  const refusal = (message: string, hint: ReturnType<typeof sentences>): Failure =>
    new Failure("invalid_request", message, { file: path, line: layout.headerLine || undefined, hint });

  if (loaded.length === 0) {
    throw refusal(
      `no line at the top of ${path} names a column of ${table.shown}`,
      sentences(
        `Its columns are ${meant.join(", ")}.`,
        advice`For a file without a header, give ${flag("header_line", "0")}.`,
      ),
    );
  }
  if (unknown.length > 0 && meant.length > 0) {
    throw refusal(
      `${table.shown} has no column ${unknown.map((name) => `"${name}"`).join(" or ")}, which line ${layout.headerLine} of ${path} names`,
      sentences(
        `The file doesn't fill ${meant.join(", ")}.`,
        advice`Rename a column, or leave it out with ${flag("skip_column", "NAME")}.`,
      ),
    );
  }
  const needed = unfilled.find(({ isNotNull, hasDefault }) => isNotNull && !hasDefault && !table.hasTriggers);
  if (needed)
    throw refusal(`${path} has no column ${needed.name}, which ${table.shown} requires`, "Add it to the file.");
  return { loaded, ignored: names.filter((_, index) => !isAmong(loaded, index)) };
}
