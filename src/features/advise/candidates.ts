// The indexes that could serve one use of a table.
import { ancestorsOf, type PlanStep, sum } from "../explain/nodes.ts";
import { MANY_ROWS } from "../explain/scans.ts";
import { covers, type IndexKey, type IndexShape, type ScannedTable } from "./tables.ts";
import { EXTREME, type KeyTest, type TableUse } from "./uses.ts";

export interface IndexCandidate extends IndexShape {
  readonly table: ScannedTable;
  /** What follows the method in CREATE INDEX. */
  readonly definition: string;
  /** The whole statement, which also tells candidates apart. */
  readonly sql: string;
}

/** One index, or one for each arm of an OR, since those help only together. */
export interface IndexOption {
  readonly indexes: readonly IndexCandidate[];
  /** Set where the plan alone makes a case for it: the share of its table's scan that it should spare. */
  readonly spares?: number;
}

const MAX_KEYS = 4;
const MAX_EQUALITIES = 3;
/** Past this share of the rows, reading the table is about as quick. */
const SELECTIVE = 0.1;

interface Proposal {
  readonly shapes: readonly IndexShape[];
  readonly spares?: number;
}

export function optionsFor(use: TableUse): IndexOption[] {
  const { table, tests, scans, rows } = use;
  if (rows * Math.max(scans[0]?.loops ?? 1, 1) < MANY_ROWS) return [];
  const constant = tests.filter((test) => test.predicate);
  const varying = tests.filter((test) => !test.predicate);
  const predicate = constant.map((test) => test.predicate).join(" AND ");
  // A partial index finds the same rows as a whole one and is smaller, so only the planner can speak for the whole one.
  const whole = constant.length > 0 ? btrees(use, tests, "").map(({ shapes }) => ({ shapes })) : [];
  const proposals: Proposal[] = [...btrees(use, varying, predicate), ...whole, ...others(use)];
  return proposals.flatMap(({ shapes, spares }) => {
    const needed = shapes.filter((shape) => !table.indexes.some((index) => covers(index, shape)));
    const indexes = new Map(needed.map((shape) => candidate(table, shape)).map((each) => [each.sql, each]));
    const isUsable = indexes.size > 0 && shapes.every(({ keys }) => keys.length > 0);
    return isUsable ? [{ indexes: [...indexes.values()], spares }] : [];
  });
}

/** The keys tested for equality come first, then a sort's keys or one that is tested for a range. */
function btrees(use: TableUse, keyed: readonly KeyTest[], predicate: string): Proposal[] {
  const { tests, joins, orders, scans, rows } = use;
  const index = (equal: readonly IndexKey[], rest: readonly IndexKey[] = [], spares?: number): Proposal => ({
    shapes: [btree(equal, rest, predicate)],
    spares,
  });
  const [equal, ranges, filtering] = [equalKeys(keyed), rangeKeys(keyed), sparedByFilter(use)];
  // With every test in its predicate, a partial index still needs some key.
  const isBare = equal.length + ranges.length === 0;
  const anyKey = isBare && predicate ? tests.filter((test) => test.predicate).map(({ key }) => key) : [];
  const isNarrow = predicate !== "" || tests.every((test) => test.kind !== "other") || !keyed.every(isCoarse);
  const isCostly = isReadWhole(use) || rowsKept(use) >= MANY_ROWS;
  return [
    ...orders.flatMap(({ keys, step }) => [
      index(equal, keys, isCostly && stopsEarly(step, scans[0] as PlanStep) ? 1 : undefined),
      index([], keys),
      ...joins.map(({ key }) => index([key, ...equal], keys)),
    ]),
    index([...equal, ...anyKey.slice(0, 1)], ranges.slice(0, 1), isNarrow ? filtering : undefined),
    ...ranges.flatMap((key) => [index(equal, [key]), index([], [key])]),
    ...equal.flatMap((key, at) => [index([key]), index(equal.slice(0, at + 1))]),
    ...joins.flatMap(({ key, step }) => [
      index([key], [], isReadWhole(use) && !filtering ? spared(lookups(step, rows), rows) : undefined),
      index([key, ...equal], ranges.slice(0, 1)),
    ]),
  ];
}

/** For an OR, and for what a B-tree can't search. */
function others(use: TableUse): Proposal[] {
  const { tests, alternatives } = use;
  const spares = tests.every(isCoarse) ? sparedByFilter(use) : undefined;
  const armIndex = (arm: readonly KeyTest[]): IndexShape => btree(equalKeys(arm), rangeKeys(arm).slice(0, 1));
  const searched = tests.filter(({ kind }) => kind === "contains");
  return [
    ...alternatives.map((arms) => ({ shapes: arms.map(armIndex), spares })),
    ...searched.map(({ key }) => ({ shapes: [{ method: "gin", keys: [key] }], spares })),
  ];
}

const isReadWhole = ({ scans }: TableUse): boolean => scans.some(({ node }) => node["Node Type"] === "Seq Scan");
const rowsKept = ({ scans }: TableUse): number => sum(scans.map((scan) => scan.rows * scan.processes));
const spared = (wanted: number, rows: number): number | undefined =>
  wanted < rows * SELECTIVE ? 1 - wanted / rows : undefined;
const sparedByFilter = (use: TableUse): number | undefined =>
  isReadWhole(use) ? spared(rowsKept(use), use.rows) : undefined;

const rangeKeys = (tests: readonly KeyTest[]): IndexKey[] =>
  tests.filter(({ kind }) => kind === "list" || kind === "range" || kind === "prefix").map(({ key }) => key);

/** A B-tree on it alone wouldn't narrow the rows down much. */
const isCoarse = ({ kind, column, predicate }: KeyTest): boolean =>
  predicate !== undefined ||
  kind === "other" ||
  kind === "contains" ||
  (kind === "equal" && (column?.distinct ?? Infinity) < 1 / SELECTIVE);

/** The most selective first, so that the index serves other statements too. */
function equalKeys(tests: readonly KeyTest[]): IndexKey[] {
  const distinct = ({ column }: KeyTest): number => column?.distinct ?? 200;
  const equal = tests.filter(({ kind }) => kind === "equal").sort((a, b) => distinct(b) - distinct(a));
  return equal.slice(0, MAX_EQUALITIES).map(({ key }) => key);
}

/** Rows in order would let the step end after the first few: it sorts for a LIMIT, or takes only a min or a max. */
function stopsEarly(step: PlanStep, scan: PlanStep): boolean {
  const { node } = step;
  if (!node["Sort Key"]) return !node["Group Key"] && (node.Output ?? []).every((text) => EXTREME.test(text));
  const between = ancestorsOf(scan).filter(({ depth }) => depth > step.depth);
  const needsAll = between.some((each) => /Aggregate|Group|WindowAgg/.test(each.node["Node Type"]));
  const consumer = ancestorsOf(step).find((each) => !/^(Gather Merge|Result|LockRows)$/.test(each.node["Node Type"]));
  return !needsAll && consumer?.node["Node Type"] === "Limit";
}

/** How many of the table's rows a join needs, if its other side is small enough to look each one up. */
function lookups({ node }: PlanStep, rows: number): number {
  const sides = (node.Plans ?? []).map((side) => side["Plan Rows"]);
  return node["Join Type"] === "Full" ? rows : Math.max(node["Plan Rows"], Math.min(...sides)) * 5;
}

function btree(equal: readonly IndexKey[], rest: readonly IndexKey[], predicate?: string): IndexShape {
  const distinct = (keys: readonly IndexKey[]): IndexKey[] =>
    keys.filter((key, index) => keys.findIndex(({ sql }) => sql === key.sql) === index);
  const equalities = distinct(equal).length;
  const keys = distinct([...equal, ...rest]).slice(0, MAX_KEYS);
  // An index can be read backwards, so keys that all descend may as well ascend.
  const isBackward = keys.slice(equalities).every((key) => key.is_descending && key.is_nulls_first);
  const ordered = isBackward ? keys.map(({ sql, is_for_patterns }) => ({ sql, is_for_patterns })) : keys;
  return { method: "btree", keys: ordered, equalities, predicate };
}

function candidate(table: ScannedTable, shape: IndexShape): IndexCandidate {
  const keys = shape.keys.map(({ sql, is_descending = false, is_nulls_first = false, is_for_patterns }) => {
    const nulls = is_nulls_first !== is_descending && `NULLS ${is_nulls_first ? "FIRST" : "LAST"}`;
    return [sql, is_for_patterns && "text_pattern_ops", is_descending && "DESC", nulls].filter(Boolean).join(" ");
  });
  const definition = `(${keys.join(", ")})${shape.predicate ? ` WHERE ${shape.predicate}` : ""}`;
  return { ...shape, table, definition, sql: `CREATE INDEX ON ${table.path} USING ${shape.method} ${definition}` };
}
