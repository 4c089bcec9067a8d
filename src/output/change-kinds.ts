// Sums many changed rows up as a few kinds of change for each column, so that a row unlike the others stands out.
import type { DetailRow, Operation } from "../protocol/effect.ts";
import { encodeJson, type Json, RawJson } from "../protocol/json.ts";

export interface ChangeKind {
  readonly column: string;
  readonly change: string;
  readonly rows: readonly DetailRow[];
}

/** The rows of one operation on one table. */
export interface ChangeGroup {
  readonly table: string;
  readonly operation: Operation;
  readonly rows: readonly DetailRow[];
  readonly kinds: readonly ChangeKind[];
}

/** One column of one row. The side that an insert or a delete lacks is undefined. */
interface Cell {
  readonly row: DetailRow;
  readonly before: Json | undefined;
  readonly after: Json | undefined;
}

/** One way to say what happens to a cell. Cells for which it says the same are of one kind. */
type Describe = (cell: Cell) => string | undefined;

const MAX_KINDS = 6;
const MAX_VALUE_LENGTH = 60;
/** The share of rows that a description's commonest kinds must cover for the rest to count as exceptions. */
const MOST = 0.9;

const numberOf = (value: Json | undefined): number =>
  typeof value === "number" || value instanceof RawJson ? Number(value.toString()) : Number.NaN;
const signed = (amount: number): string => `${amount < 0 ? "-" : "+"} ${Math.abs(amount)}`;
const clipped = (text: string): string =>
  text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH).toWellFormed()}…` : text;
const outcomeOf = ({ before, after }: Cell): Json | undefined => (after === undefined ? before : after);

const exactly: Describe = ({ before, after }) =>
  [before, after].flatMap((value) => (value === undefined ? [] : encodeJson(value))).join(" → ");

const toValue: Describe = ({ after }) => `→ ${encodeJson(after)}`;

const byAmount: Describe = ({ before, after }) => {
  const amount = Number((numberOf(after) - numberOf(before)).toPrecision(9));
  return Number.isFinite(amount) ? signed(amount) : undefined;
};

// In whole percent, since a price that is raised by one factor is also rounded.
const byShare: Describe = ({ before, after }) => {
  const percent = Math.round((numberOf(after) / numberOf(before) - 1) * 100);
  return Number.isFinite(percent) ? `about ${signed(percent)}%` : undefined;
};

const byDays: Describe = ({ before, after }) => {
  const time = (value: Json | undefined): number =>
    typeof value === "string" && /^\d{4}-\d\d-\d\d/.test(value) ? Date.parse(value) : Number.NaN;
  const days = Number(((time(after) - time(before)) / 86_400_000).toPrecision(4));
  return Number.isFinite(days) ? `${signed(days)} days` : undefined;
};

const byEdit: Describe = ({ before, after }) => {
  if (typeof before !== "string" || typeof after !== "string") return undefined;
  if (before === after) return "unchanged";
  if (before.toLowerCase() === after.toLowerCase()) return "another letter case";
  let [start, end] = [0, 0];
  const shorter = Math.min(before.length, after.length);
  while (start < shorter && before[start] === after[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const [gone, added] = [before, after].map((text) => JSON.stringify(text.slice(start, text.length - end)));
  return gone === '""' ? `${added} is added` : added === '""' ? `${gone} is removed` : `${gone} becomes ${added}`;
};

/** Where every value differs, the odd ones are nulls, blanks, and numbers or lengths far from the middle half. */
function bySize(cells: readonly Cell[]): Describe {
  const sizeOf = (value: Json | undefined): number => (typeof value === "string" ? value.length : numberOf(value));
  const sizes = Float64Array.from(cells.map(outcomeOf).map(sizeOf).filter(Number.isFinite)).sort();
  const [low = 0, high = 0] = [0.25, 0.75].map((share) => sizes[Math.floor(sizes.length * share)]);
  return (cell) => {
    const value = outcomeOf(cell);
    const size = sizeOf(value);
    const reach = 3 * Math.max(high - low, typeof value === "string" ? 3 : 0);
    if (value === null || value === "")
      return `${cell.before === undefined || cell.after === undefined ? "" : "→ "}${encodeJson(value)}`;
    const isOdd = size < low - reach || size > high + reach || (size < 0 && low >= 0);
    return isOdd ? undefined : "various values";
  };
}

/** The commonest first. Cells that `describe` has no words for are left out. */
function kindsBy(describe: Describe, cells: readonly Cell[]): [string, Cell[]][] {
  const kinds = new Map<string, Cell[]>();
  for (const cell of cells) {
    const change = describe(cell);
    if (change !== undefined && !kinds.get(change)?.push(cell)) kinds.set(change, [cell]);
  }
  return [...kinds].sort(([, some], [, others]) => others.length - some.length).slice(0, MAX_KINDS);
}

function kindsOfColumn(column: string, rows: readonly DetailRow[], operation: Operation): ChangeKind[] {
  const kind = (change: string, cells: readonly Cell[]): ChangeKind[] =>
    cells.length > 0
      ? [{ column, change: change.split(" → ").map(clipped).join(" → "), rows: cells.map(({ row }) => row) }]
      : [];
  const all = rows.map((row) => ({ row, before: row.before?.[column], after: row.after?.[column] }));
  const isOpen = ({ row }: Cell): boolean => !!row.deferred?.includes(column) && !row.approximate?.includes(column);
  const deferred = all.filter(isOpen);
  const cells = all.filter((cell) => !isOpen(cell) && outcomeOf(cell) !== undefined);

  const ways = operation === "update" ? [exactly, toValue, byAmount, byShare, byDays, byEdit] : [exactly];
  let common: [string, Cell[]][] | undefined;
  for (const describe of ways) {
    const kinds = kindsBy(describe, cells).filter(([, alike]) => alike.length > 1);
    if (kinds.reduce((sum, [, alike]) => sum + alike.length, 0) < cells.length * MOST) continue;
    common = kinds;
    break;
  }
  common ??= cells.length > MAX_KINDS ? kindsBy(bySize(cells), cells) : [];

  const described = new Set(common.flatMap(([, alike]) => alike));
  const exceptions = kindsBy(
    exactly,
    cells.filter((cell) => !described.has(cell)),
  );
  for (const cell of exceptions.flatMap(([, alike]) => alike)) described.add(cell);
  return [
    ...[...common, ...exceptions].flatMap(([change, alike]) => kind(change, alike)),
    ...kind(
      "other values",
      cells.filter((cell) => !described.has(cell)),
    ),
    ...kind("(set when applied)", deferred),
  ];
}

/** `main` is the table of the rows that name none. */
export function changeGroups(rows: readonly DetailRow[], main: string): ChangeGroup[] {
  const groups = new Map<string, { table: string; operation: Operation; rows: DetailRow[]; columns: Set<string> }>();
  for (const row of rows) {
    const { table = main, before, after, deferred = [] } = row;
    const operation = !before ? "insert" : after ? "update" : "delete";
    const group = groups.get(`${operation} ${table}`) ?? { table, operation, rows: [], columns: new Set<string>() };
    groups.set(`${operation} ${table}`, group);
    group.rows.push(row);
    for (const column of [...Object.keys(after ?? before ?? {}), ...deferred]) group.columns.add(column);
  }
  return [...groups.values()].map(({ columns, ...group }) => ({
    ...group,
    kinds: [...columns].flatMap((column) => kindsOfColumn(column, group.rows, group.operation)),
  }));
}
