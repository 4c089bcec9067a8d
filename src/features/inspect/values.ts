// What a table's columns hold: from its statistics where those are fresh, and otherwise from a bounded read.
import type { Context } from "../../core/context.ts";
import { rowsWanted, terminalFrame } from "../../core/results.ts";
import { rowsOf } from "../../db/statement.ts";
import { CANONICAL, type Family } from "../../privacy/pseudonym.ts";
import type { Rewritten } from "../../privacy/rewrite/statement.ts";
import { known } from "../../privacy/rewrite/taint.ts";
import { isCatalog } from "../../privacy/system.ts";
import { INSUFFICIENT_PRIVILEGE, SqlError } from "../../protocol/errors.ts";
import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { ident, literal, qualified } from "../../sql/quote.ts";
import { hinted, whatWasCut } from "./answer.ts";
import { ask, catalogRows } from "./catalog.ts";
import type { InspectFrame, ValuesSource } from "./frames.ts";
import type { InspectRequest } from "./inputs.ts";
import { marked } from "./query.ts";
import { relationNamed } from "./relation.ts";
import extentSql from "./sql/values/extent.sql?raw";
import profileSql from "./sql/values/profile.sql?raw";

interface ProfiledColumn {
  readonly name: string;
  /** Under any domains. Null unless it is built in. */
  readonly type: string | null;
  readonly is_readable: boolean;
  readonly is_analyzed: boolean;
  readonly privacy: "masked" | "lookup" | "withheld" | null;
}

interface Extent {
  readonly pages: number;
  readonly rows: number | null;
  /** It has pages to sample, unlike a view or a foreign table. */
  readonly is_stored: boolean;
  readonly has_heirs: boolean;
  /** Which rows share a page depends on the lengths of private values, so none are picked by their page. */
  readonly is_private: boolean;
  readonly is_fresh: boolean | null;
  readonly columns: readonly ProfiledColumn[];
}

const SAMPLED_PAGES = 200;
/** Beside statistics, a sample is only for the keys of JSON. */
const PAGES_FOR_KEYS = 30;
const MAX_CELLS = 40_000;
/** More than those pages can hold: a foreign or compressed partition takes no notice of TABLESAMPLE. */
const MAX_SAMPLED_ROWS = 100_000;
const MAX_VIEW_ROWS = 5000;
/** A larger value is stored apart from its row, and reading it could take any time. */
const MAX_VALUE_BYTES = 2000;
const MAX_DOCUMENT_BYTES = 100_000;
const LARGE_DOCUMENTS = 20;
/** Stands for a value that was too large to read. */
const UNREAD = "\u0001";

const KINDS = Object.entries({
  number: /^(int[248]|float[48]|numeric)$/,
  date: /^date$/,
  timestamp: /^timestamp(tz)?$/,
  interval: /^interval$/,
  json: /^jsonb?$/,
  text: /^(text|varchar|bpchar|name|time(tz)?)$/,
});
const kindOf = ({ type, privacy }: ProfiledColumn): string =>
  (!privacy && KINDS.find(([, types]) => types.test(type ?? ""))?.[0]) || "other";

const SECRET = /pass(word|wd|phrase)|secret|token(?!s)|(api|private|access)_?key|credential/i;
const isSecret = (column: ProfiledColumn): boolean =>
  !column.privacy &&
  SECRET.test(column.name) &&
  column.type !== "bool" &&
  ["text", "json", "other"].includes(kindOf(column));

const SOURCES: Record<ValuesSource, string | undefined> = {
  all_rows: undefined,
  statistics: "Estimates, as of the last ANALYZE.",
  sample: "Estimates from a sample of pages, which can miss rare values. ANALYZE would give better ones.",
  first_rows: "These describe only the first rows, which may be unlike the rest.",
};

export async function inspectValues(request: InspectRequest, context: Context): Promise<InspectFrame> {
  const { oid, schema, name, path } = await relationNamed(request.name as string, request.schema, context);
  const [extent] = (await catalogRows<Extent>(context, { sql: extentSql, asked: { relation: oid } })) as [Extent];
  const offered = extent.columns.filter(({ privacy }) => privacy !== "withheld");
  const columns = offered.filter((column) => column.is_readable);
  if (columns.length === 0 && offered.length > 0) {
    throw new SqlError({ sqlstate: INSUFFICIENT_PRIVILEGE, message: `permission denied for ${path}` });
  }

  const relation = qualified({ schema, name });
  const reads = `select ${columns.map((column) => ident(column.name))} from ${relation}`;
  const { hazards, outputs } = await underRules(schema, path, reads, context);
  const { source, rows, share, from } = await readingOf(extent, columns, relation, reads, context);
  const isOrdered = hazards.has("order") || (!extent.is_stored && hazards.has("indexOnlyScan"));
  const readsPart = source === "statistics" ? columns.some((each) => kindOf(each) === "json") : source !== "all_rows";
  if (isOrdered && readsPart) {
    throw privacyRefused(
      `a part of ${path} would be picked by its private values`,
      "Count or group all of its rows with a query.",
    );
  }
  const families = known(outputs).map(({ taint }) => (taint?.form === "value" ? taint.family : undefined));
  const query = {
    sql: marked(profileSql, context),
    uses: { cell: cellsOf(columns, families, from, source === "statistics") },
    reads,
    asked: {
      ...{ table_schema: schema, table_name: name, has_heirs: extent.has_heirs, source, rows, share, unread: UNREAD },
      columns: columns.map((column, position) => ({
        position,
        name: column.name,
        kind: kindOf(column),
        is_withheld: isSecret(column) || column.privacy !== null,
        is_masked: column.privacy !== null,
      })),
    },
    isEager: true,
    rows: rowsWanted(context),
  };
  const [reply] = await ask(context, [query]);
  const secrets = columns.filter(isSecret).map((column) => column.name);
  const unreadable = offered.length - columns.length;
  return hinted({ ...terminalFrame(reply, context), table_rows: rows, source }, context, [
    await whatWasCut(request, query, reply, context, "columns"),
    SOURCES[source],
    secrets.length > 0 && `No values are shown of what may be secrets: ${secrets.join(", ")}.`,
    columns.some(({ privacy }) => privacy) && "A masked column shows only its counts.",
    unreadable > 0 && `This role may not read ${unreadable} more column(s).`,
  ]);
}

/** Our own SQL reads the relation itself, so it must be a user's, and one that a query could read. */
async function underRules(
  schema: string,
  path: string,
  reads: string,
  context: Context,
): Promise<Pick<Rewritten, "hazards" | "outputs">> {
  const { privacy, session, guard } = context;
  if (!privacy) return { hazards: new Set(), outputs: [] };
  if (isCatalog(schema)) {
    throw privacyRefused(
      `${path} is one of PostgreSQL's own, and may hold private values`,
      "Use another inspect action.",
    );
  }
  return session.transact({ ...guard, access: "read" }, (tx) => privacy.rewrite(tx, reads));
}

interface Reading {
  readonly source: ValuesSource;
  /** In the whole relation. */
  readonly rows: number | null;
  /** The part of them that is read. */
  readonly share: number;
  /** What follows FROM, up to the LIMIT. */
  readonly from: string;
}

async function readingOf(
  { pages, rows, is_stored, is_private, is_fresh }: Extent,
  columns: readonly ProfiledColumn[],
  relation: string,
  reads: string,
  context: Context,
): Promise<Reading> {
  const sample = (share: number): string => {
    // A sample of every page keeps the planner from an index, which could bring the rows in a private order.
    if (is_stored && is_private) return `${relation} tablesample system (100)`;
    return is_stored && share < 1 ? `${relation} tablesample system (${share * 100}) repeatable (0)` : relation;
  };
  const canSample = is_stored && !is_private;
  const limit = Math.min(Math.floor(MAX_CELLS / Math.max(columns.length, 1)), is_stored ? Infinity : MAX_VIEW_ROWS);
  const count = async (share: number, most: number): Promise<number> => {
    const sql = `select count(*) from (select from ${sample(share)} limit ${most}) read`;
    const [reply] = await ask(context, [{ sql, reads }]);
    return rowsOf<{ count: number }>(reply)[0]?.count ?? 0;
  };

  let share = canSample ? Math.min(SAMPLED_PAGES / pages, 1) : 1;
  const isLarge = share < 1 || (rows ?? 0) > limit;
  if (is_stored && isLarge && is_fresh && columns.every((column) => column.is_analyzed)) {
    const from = `${sample(PAGES_FOR_KEYS / pages)} limit ${limit}`;
    return { source: "statistics", rows: Math.round(rows ?? 0), share, from };
  }
  const most = canSample ? MAX_SAMPLED_ROWS : limit + 1;
  const counted = await count(share, most);
  if (counted === most) return { source: "first_rows", rows: null, share: 1, from: `${sample(1)} limit ${limit}` };
  const estimate = Math.round(counted / share);
  if (counted > limit) share *= (0.8 * limit) / counted;
  return { source: share < 1 ? "sample" : "all_rows", rows: estimate, share, from: `${sample(share)} limit ${limit}` };
}

/** `format` calls a type's own output function, where a cast could run anyone's. */
function cellsOf(
  columns: readonly ProfiledColumn[],
  families: readonly (Family | undefined)[],
  from: string,
  onlyJson: boolean,
): string {
  const read = [...columns.entries()].filter(([, column]) => !onlyJson || kindOf(column) === "json");
  if (read.length === 0) return "select 0 as position, ''::text as value where false";
  const cells = read.map(([position, column]) => {
    const value = `c${position}`;
    const larger = `case when number <= ${LARGE_DOCUMENTS} then ${MAX_DOCUMENT_BYTES} else ${MAX_VALUE_BYTES} end`;
    const most = kindOf(column) === "json" ? larger : MAX_VALUE_BYTES;
    // That a masked value is too large would tell its length, and two spellings of one must count once.
    const family = families[position] ?? "opaque";
    const masked = family === "blank" ? literal(UNREAD) : `sha256(${CANONICAL[family](value)})::text`;
    const text = column.privacy
      ? masked
      : `case when pg_column_size(${value}) > ${most} then ${literal(UNREAD)} else format('%s', ${value}) end`;
    return `(${position}, case when num_nonnulls(${value}) = 1 then ${text} collate "C" end)`;
  });
  const selected = read.map(([position, column]) => `${ident(column.name)} as c${position}`);
  return `select position, value
    from (select *, row_number() over () as number from (select ${selected} from ${from}) rows) read,
    lateral (values ${cells}) cells(position, value)`;
}
