import { type Context, requireWrite, writePermission } from "../../core/context.ts";
import { advice, flag, sentences, spell } from "../../protocol/hint.ts";
import { ident, literal } from "../../sql/quote.ts";
import { refuseBadRows } from "./bad-rows.ts";
import { type FileLayout, findLayout } from "./csv/layout.ts";
import { type BadRow, RowReader } from "./csv/reader.ts";
import { TextFile } from "./csv/text-file.ts";
import type { ImportFrame } from "./frames.ts";
import type { ImportInputs } from "./inputs.ts";
import { load } from "./load.ts";
import { describeTable, fitColumns, type ImportTable, type LoadedColumn } from "./table.ts";
import { sendAsRead, valueCheck } from "./value-check.ts";

export async function runImport(inputs: ImportInputs, context: Context): Promise<ImportFrame> {
  const { dry_run } = inputs;
  if (!dry_run) requireWrite(context, "import");
  const file = await TextFile.open(inputs.file, context, inputs.encoding);
  try {
    const table = await describeTable(inputs.table, context);
    const names = table.columns.map(({ name }) => name);
    const layout = await findLayout(file, inputs, names);
    const { loaded, ignored } = fitColumns(table, layout, file.path, inputs.skip_column ?? []);
    const empty_rows = inputs.empty_rows ?? (mayHoldNullRows(layout, loaded) ? undefined : "skip");
    const reader = new RowReader(file, layout, loaded, { ...inputs, empty_rows, moneyHasComma: table.moneyHasComma });
    const mayWrite = context.guard.access === "write";
    const { rows, emptyRows, ...said } = await (mayWrite
      ? load(table, reader, !dry_run, context)
      : checkValues(table, loaded, reader, context));
    return {
      code: "import",
      table: table.shown,
      row_count: rows,
      columns: loaded.map(({ name }) => name),
      ignored_columns: ignored.length > 0 ? ignored : undefined,
      header_line: layout.headerLine > 1 ? layout.headerLine : undefined,
      empty_rows: emptyRows || undefined,
      ...(dry_run && { dry_run, checked: mayWrite ? "constraints" : "values" }),
      hint: dry_run ? undefined : sequenceHint(table, loaded),
      ...said,
      trace: { row_count: rows },
    };
  } finally {
    await file.close();
  }
}

/** Whether a line without a value may be a row of nulls, rather than a spreadsheet's empty row. */
function mayHoldNullRows({ names, mayBeExport }: FileLayout, loaded: readonly LoadedColumn[]): boolean {
  if (loaded.some(({ isNotNull }) => isNotNull)) return false;
  return names.length === 1 || (mayBeExport && loaded.every(({ name, index }) => names[index] === name));
}

async function checkValues(
  table: ImportTable,
  columns: readonly LoadedColumn[],
  reader: RowReader,
  context: Context,
): Promise<{ rows: number; emptyRows: number; hint?: string }> {
  const checkTypes = valueCheck(columns, sendAsRead(context));
  const required = [...columns.entries()].filter(([, { isNotNull }]) => isNotNull && !table.hasTriggers);
  let done = 0;
  const counts = await refuseBadRows(reader, async (rows, most) => {
    const missing = required.flatMap(([at, { name }]): BadRow[] =>
      rows
        .filter(({ values }) => values[at] === null)
        .map(({ line }) => ({ line, column: name, error: "the value is missing, and the column is NOT NULL" })),
    );
    done += rows.length;
    context.caller.stdio?.progress(done);
    return [...missing, ...(await checkTypes(rows, most))];
  });
  const { ceiling, policy } = context.destination;
  const hint = sentences(
    "Keys and other constraints were not checked.",
    advice`With ${flag("permission", writePermission(context))}, a dry run loads the rows and rolls back.`,
  );
  return { ...counts, hint: ceiling === "read" || policy ? undefined : spell(hint, context.caller.spelling) };
}

/** Moving a sequence can't be rolled back, and takes a privilege of its own, so that is left to the user. */
function sequenceHint({ shown }: ImportTable, columns: readonly LoadedColumn[]): string | undefined {
  const { name, sequence } = columns.find((column) => column.sequence) ?? {};
  if (!name || !sequence) return undefined;
  return `${name} came from the file, so its sequence has not moved. If it is behind, run: select setval(${literal(sequence)}, max(${ident(name)})) from ${shown}`;
}
