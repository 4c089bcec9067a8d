// What a plan asks of each table that it scans: tests, joins and orders, in the terms that an index would need.
import type { Parser } from "../../sql/parser.ts";
import { ident } from "../../sql/quote.ts";
import { ancestorsOf, type PlanStep } from "../explain/nodes.ts";
import {
  aliasesIn,
  bareName,
  comparisonIn,
  type Expression,
  functionsIn,
  operands,
  piecesOf,
  printed,
  unwrapped,
  varies,
  withoutAliases,
} from "./expression.ts";
import { type ColumnFacts, type IndexKey, type ScannedTable, tableId } from "./tables.ts";

export interface KeyTest {
  readonly kind: "equal" | "list" | "range" | "prefix" | "contains" | "other";
  readonly key: IndexKey;
  /** Absent where the key is an expression. */
  readonly column?: ColumnFacts;
  /** With the key on its left. */
  readonly operator: string;
  /** Such as `$1`, if that is all that the key is compared with. */
  readonly placeholder?: string;
  /** The whole test, if it is one that picks a lasting part of the table, and so could make an index partial. */
  readonly predicate?: string;
}

export interface TableUse {
  readonly table: ScannedTable;
  /** One for each partition. */
  readonly scans: readonly PlanStep[];
  readonly rows: number;
  readonly tests: readonly KeyTest[];
  /** For each OR, the tests of each of its arms. */
  readonly alternatives: readonly (readonly (readonly KeyTest[])[])[];
  readonly joins: readonly { readonly key: IndexKey; readonly step: PlanStep }[];
  readonly orders: readonly { readonly keys: readonly IndexKey[]; readonly step: PlanStep }[];
}

/** Up to this many values, a column is a state or a kind, and one of its values a lasting part of the table. */
const FEW_VALUES = 20;
/** A B-tree refuses a row whose key passes about 2,700 bytes, which a column this wide on average is likely to. */
const MAX_KEY_WIDTH = 300;
export const EXTREME = /^(?:PARTIAL )?m(?:in|ax)\((.*)\)$/s;
const MIRRORED: Record<string, string> = { "<": ">", "<=": ">=", ">": "<", ">=": "<=", "<@": "@>" };

export function usesOf(
  steps: readonly PlanStep[],
  tables: ReadonlyMap<string, ScannedTable>,
  parser: Parser,
): TableUse[] {
  const tableOf = ({ node }: PlanStep): ScannedTable | undefined =>
    tables.get(tableId(node.Schema, node["Relation Name"]));
  const read = (texts: readonly (string | undefined)[]): Expression[] =>
    texts.flatMap((text) => (text ? operands(piecesOf(text, parser), "AND") : []));

  // The partitions of `orders` are scanned as `orders_1` and so on, but joined and sorted as `orders`.
  const groups = new Map<string, PlanStep[]>();
  for (const scan of steps.filter((step) => tableOf(step) && step.node["Node Type"].endsWith("Scan"))) {
    const isPart = tableOf(scan)?.is_part;
    const id = `${tableOf(scan)?.root} ${isPart ? stemOf(scan.node.Alias) : scan.index}`;
    if (!groups.get(id)?.push(scan)) groups.set(id, [scan]);
  }

  return [...groups.values()].flatMap((scans): TableUse[] => {
    const rowsOf = (scan: PlanStep): number => tableOf(scan)?.rows ?? 0;
    const largest = scans.reduce((a, b) => (rowsOf(b) > rowsOf(a) ? b : a));
    const { node } = largest;
    const aliases = scans.flatMap((scan) => [
      scan.node.Alias,
      tableOf(scan)?.is_part ? stemOf(scan.node.Alias) : undefined,
    ]);
    const reader = new Reader(tableOf(largest) as ScannedTable, aliases);
    const conditions = read([node["Index Cond"], node["Recheck Cond"], node.Filter]);
    const above = ancestorsOf(largest);
    const joins = above.flatMap((step) =>
      read([step.node["Hash Cond"], step.node["Merge Cond"], step.node["Join Filter"]]).flatMap((condition) => {
        const test = reader.test(condition);
        return test?.kind === "equal" && aliasesIn(condition).length > 1 ? [{ key: test.key, step }] : [];
      }),
    );
    const orders = above.flatMap((step) => {
      // In a plan of one table, only an output's columns have no alias.
      const extremes = (step.node.Output ?? [])
        .flatMap((text) => EXTREME.exec(text)?.[1] ?? [])
        .map((text) => (/^(\w+|"[^"]+")$/.test(text) ? `${ident(node.Alias ?? "")}.${text}` : text));
      const sorted = step.node["Sort Key"] ?? [...(step.node["Group Key"] ?? []), ...extremes.slice(0, 1)];
      const keys = sorted.map((text) => reader.sortKey(piecesOf(text, parser)));
      const leading = keys.slice(0, keys.includes(undefined) ? keys.indexOf(undefined) : undefined) as IndexKey[];
      return leading.length > 0 ? [{ keys: leading, step }] : [];
    });
    const testsIn = (all: readonly Expression[]): KeyTest[] => all.flatMap((each) => reader.test(each) ?? []);
    const alternatives = conditions
      .map((condition) => operands(condition, "OR").map((arm) => testsIn(operands(arm, "AND"))))
      .filter((arms) => arms.length > 1);
    const tests = testsIn(conditions.filter((condition) => operands(condition, "OR").length === 1));
    const rows = scans.reduce((total, scan) => total + rowsOf(scan), 0);
    return [{ table: reader.table, scans, rows, tests, alternatives, joins, orders }];
  });
}

const stemOf = (alias = ""): string => alias.replace(/_\d+$/, "");

/** Reads a plan's expressions from the side of one table. */
class Reader {
  constructor(
    readonly table: ScannedTable,
    readonly aliases: readonly (string | undefined)[],
  ) {}

  test(condition: Expression): KeyTest | undefined {
    const isNegated = condition[0]?.text === "NOT";
    const { left, operator, right } = comparisonIn(condition) ?? {
      left: condition.slice(isNegated ? 1 : 0),
      operator: "=",
      right: [],
    };
    const isMirrored = !this.#isOwn(left) && !operator.includes(" ");
    const [side, value] = isMirrored ? [right, left] : [left, right];
    const key = this.#key(side);
    if (!key || aliasesIn(value).some((alias) => this.aliases.includes(alias))) return undefined;
    if (!comparisonIn(condition) && key.column?.category !== "B") return undefined;

    const seen = isMirrored ? (MIRRORED[operator] ?? operator) : operator;
    const kind = kindOfTest(seen, printed(value), key.column);
    const isConstant = !varies(value) && aliasesIn(value).length + functionsIn(value).length === 0;
    const isState = value.length === 0 || (key.column?.distinct ?? Infinity) <= FEW_VALUES;
    return {
      kind,
      key: { sql: key.sql, is_for_patterns: kind === "prefix" },
      column: key.column,
      operator: seen,
      placeholder: /^\(?(\$\d+)(\)::\w+)?$/.exec(printed(value))?.[1],
      predicate: isConstant && isState && kind !== "range" ? printed(withoutAliases(condition)) : undefined,
    };
  }

  sortKey(expression: Expression): IndexKey | undefined {
    const [suffix = "", down, nulls] = /( DESC)?(?: NULLS (FIRST|LAST))?$/.exec(printed(expression)) ?? [];
    const key = this.#key(expression.slice(0, expression.length - (suffix.split(" ").length - 1)));
    const is_descending = down !== undefined;
    return key && { sql: key.sql, is_descending, is_nulls_first: nulls ? nulls === "FIRST" : is_descending };
  }

  #isOwn(expression: Expression): boolean {
    const used = aliasesIn(expression);
    return used.length > 0 && used.every((alias) => this.aliases.includes(alias));
  }

  #key(wrapped: Expression): { sql: string; column?: ColumnFacts } | undefined {
    if (!this.#isOwn(wrapped) || varies(wrapped)) {
      return undefined;
    }
    const expression = unwrapped(withoutAliases(wrapped));
    const sql = printed(expression);
    const uncast = /^\((.+)\)::(?:pg_catalog\.)?text$/s.exec(sql)?.[1];
    const column = this.table.columns?.find(({ name }) => name === bareName(uncast ?? sql));
    // A varchar is always compared as text.
    if (column && (!uncast || column.type === "varchar")) return { sql: column.quoted, column };
    return expression.length > 1 ? { sql: `(${sql})` } : undefined;
  }
}

function kindOfTest(operator: string, value: string, column: ColumnFacts | undefined): KeyTest["kind"] {
  const holdsMany = column ? column.category === "A" || /^(jsonb|tsvector)$/.test(column.type) : operator === "@@";
  if (holdsMany && /^(@>|&&|@@|@\?|\?[|&]?)$/.test(operator)) return "contains";
  if ((column?.width ?? 0) > MAX_KEY_WIDTH) return "other";
  if (/^(=|IS (NULL|TRUE|FALSE))$/.test(operator)) return "equal";
  if (operator === "= ANY") return "list";
  if (/^[<>]=?$/.test(operator)) return "range";
  const isText = !column || column.type === "text" || column.type === "varchar";
  if (isText && operator === "~~" && /^'[^%_']/.test(value)) return "prefix";
  return "other";
}
