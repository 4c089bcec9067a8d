// One --input, read whole and checked.
import type { Context } from "../../../core/context.ts";
import { Failure, SqlError } from "../../../protocol/errors.ts";
import { advice, flag, sentences } from "../../../protocol/hint.ts";
import { MAX_INPUT_BYTES, tooLarge } from "../../../protocol/limits.ts";
import { screenedScope } from "../../../reach/screen.ts";
import { refuseBadRows } from "../bad-rows.ts";
import {
  type FileColumn,
  hasMoneyComma,
  MONEY_SAMPLE,
  placeColumns,
  type TypedColumn,
  valueKindOf,
} from "../csv/columns.ts";
import { type FileLayout, findLayout } from "../csv/layout.ts";
import type { CsvOptions } from "../csv/options.ts";
import { RowReader } from "../csv/reader.ts";
import { type CsvCell, isBlank } from "../csv/records.ts";
import { TextFile } from "../csv/text-file.ts";
import { sendAsRead, valueCheck } from "../value-check.ts";
import { type DeclaredColumn, type InputDeclaration, TEXT_TYPE } from "./declaration.ts";

interface InputColumn extends DeclaredColumn {
  readonly values: readonly CsvCell[];
}

export interface InputTable {
  readonly name: string;
  readonly columns: readonly InputColumn[];
  /** Where each row is in the file. */
  readonly lines: readonly number[];
  /** Lines without a value that were skipped unasked, though they may be an export's rows of nulls. */
  readonly doubtfulLines: number;
}

export async function readInput(
  declared: InputDeclaration,
  options: CsvOptions,
  context: Context,
): Promise<InputTable> {
  const file = await TextFile.open(declared.path, context, options.encoding);
  try {
    if (file.size > MAX_INPUT_BYTES) throw tooLarge(file.path, MAX_INPUT_BYTES, "Split it, or import it into a table.");
    const layout = await findLayout(file, options, declared.columns?.map(({ name }) => name) ?? []);
    const { typed, moneyHasComma } = declared.columns ? await described(declared.columns, context) : {};
    const placed = typed ? listed(typed, layout, file.path) : allAsText(layout);
    const reader = new RowReader(file, layout, placed, {
      ...options,
      empty_rows: options.empty_rows ?? "skip",
      moneyHasComma,
    });
    const check = valueCheck(placed, sendAsRead(context));
    const columns = placed.map(({ name, type }) => ({ name, type, values: [] as CsvCell[] }));
    const lines: number[] = [];
    const { emptyRows } = await refuseBadRows(reader, (rows, most) => {
      for (const { line, values } of rows) {
        lines.push(line);
        for (const [at, value] of values.entries()) columns[at]?.values.push(value);
      }
      return check(rows, most);
    });
    return {
      name: declared.name,
      columns,
      lines,
      doubtfulLines: layout.mayBeExport && !options.empty_rows ? emptyRows : 0,
    };
  } finally {
    await file.close();
  }
}

/** The server describes a domain by its base type. */
async function described(
  columns: readonly DeclaredColumn[],
  { session, guard }: Context,
): Promise<{ typed?: TypedColumn[]; moneyHasComma?: boolean }> {
  const sql = `select ${columns.map(({ type }) => `cast(null as ${type})`).join(", ")}`;
  const [types, money] = await screenedScope(session, { ...guard, access: "read" }, (tx) =>
    tx.finish([{ sql, describeOnly: true }, MONEY_SAMPLE]),
  ).catch((error) => Promise.reject(error instanceof SqlError ? error.with({ position: undefined }) : error));
  const typed = columns.map((column, at) => ({ ...column, kind: valueKindOf(types.columns?.[at]?.typeOid ?? 0) }));
  return { typed, moneyHasComma: hasMoneyComma(money) };
}

/** In the order of the list. */
function listed(columns: readonly TypedColumn[], layout: FileLayout, path: string): FileColumn[] {
  const placed = placeColumns(columns, layout, path);
  return columns.map(({ name }) => {
    const column = placed.find((each) => each.name === name);
    if (column) return column;
    const names = layout.names.filter((each) => !isBlank(each)).join(", ");
    throw new Failure("invalid_request", `${path} has no column ${name}`, {
      file: path,
      line: layout.headerLine || undefined,
      hint: sentences(
        names && `Line ${layout.headerLine} names ${names.slice(0, 500).toWellFormed()}.`,
        placed.length === 0 && advice`For a file without a header, give ${flag("header_line", "0")}.`,
      ),
    });
  });
}

/** "Unit Price" becomes unit_price, and a second one unit_price_2. */
function allAsText({ names, headerLine }: FileLayout): FileColumn[] {
  const width = headerLine === 0 ? names.length : names.findLastIndex((name) => !isBlank(name)) + 1;
  const taken = new Set<string>();
  return names.slice(0, width).map((written, index) => {
    const words = written
      .normalize("NFKC")
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}_]+/gu);
    const plain = words?.join("_") ?? `column_${index + 1}`;
    let name = plain;
    for (let count = 2; taken.has(name); count++) name = `${plain}_${count}`;
    taken.add(name);
    return { name, type: TEXT_TYPE, kind: "text", index };
  });
}
