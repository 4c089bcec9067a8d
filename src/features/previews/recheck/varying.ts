// The parts of a statement that give another result each time, although no row has changed.
import type { Node } from "libpg-query";
import type { TextParam } from "../../../db/statement.ts";
import { as, nodesOf } from "../../../sql/parser.ts";
import { dottedNames } from "../predict/derive/mentions.ts";
import type { WriteStatement } from "../predict/statement/writes.ts";
import { type Dependency, type Routines, spelledIn } from "../tables/routines.ts";
import type { TableInfo } from "../tables/table.ts";
import { valuesFromOwnRow } from "./reads.ts";

/** A call or a single token for which a recheck puts a constant. */
export interface VaryingPart {
  readonly location: number;
  readonly hasBrackets: boolean;
  /** One result of it; the same, unless that is a UUID; or null. */
  readonly constant: "sample" | "key" | "null";
}

export interface Varying {
  readonly parts: readonly VaryingPart[];
  /** Whether the result varies even with those parts replaced. */
  readonly rest: "no" | "perhaps" | "yes";
}

/** The fields under which an expression picks rows or branches. */
const CHOOSING =
  /^(\w*(where|having|sort|group|order|distinct)Clause|quals|(joinC|c)ondition|limit\w+|agg_\w+|expr|[ul]idx)$/;
const ASSIGNING = ["UpdateStmt", "onConflictClause", "MergeWhenClause"];
const NOW = /^\s*now\s*$/i;

interface Place {
  readonly node: Node;
  readonly chooses: boolean;
  /** The field of its parent that holds it. */
  readonly field: string;
  /** The name of the query's output that it is a part of. */
  readonly output?: string;
}

function* placesIn(tree: Node): Generator<Place> {
  const pending: Place[] = [{ node: tree, chooses: false, field: "" }];
  for (let place = pending.pop(); place; place = pending.pop()) {
    yield place;
    const output = (place.field === "assignments" ? "" : as("ResTarget", place.node)?.name) ?? place.output;
    for (const [key, child] of Object.entries(place.node)) {
      if (typeof child !== "object" || child === null) continue;
      const assigns = key === "targetList" && ASSIGNING.includes(place.field);
      const field = Array.isArray(place.node) ? place.field : assigns ? "assignments" : key;
      pending.push({ node: child as Node, field, output, chooses: place.chooses || CHOOSING.test(key) });
    }
  }
}

const nameOf = (node: Node | undefined): string | undefined =>
  as("String", as("FuncCall", node)?.funcname?.at(-1))?.sval;
const locationOf = (node: Node | undefined): number | undefined =>
  (as("A_Const", node) ?? as("ParamRef", node))?.location;
const readsRow = (node: Node): boolean => !!(as("ColumnRef", node) ?? as("SubLink", node));

/** For `in (select … order by random() limit n)`, the call and the limit. Without them it gives all that it could pick. */
function lotteryIn(node: Node): [call: Node, limit: Node] | [] {
  const link = as("SubLink", node);
  const { sortClause = [], limitCount, limitOffset } = as("SelectStmt", link?.subselect) ?? {};
  const call = as("SortBy", sortClause[0])?.node;
  const isLottery = link?.subLinkType === "ANY_SUBLINK" && nameOf(call) === "random" && !limitOffset;
  return isLottery && call && limitCount && locationOf(limitCount) ? [call, limitCount] : [];
}

/** The clock in a condition is left to run: a row that was added since the preview may show only at the later time. */
export function varyingIn(
  statement: WriteStatement,
  tables: readonly TableInfo[],
  params: readonly TextParam[],
  routines: Routines,
): Varying {
  const places = [...placesIn(statement.node)];
  const choosing = places.filter(({ chooses }) => chooses);
  const chosenBy = new Set<string | undefined>(choosing.flatMap(({ node }) => dottedNames(node)?.slice(-1) ?? []));
  const sortsByPlace = choosing.some(({ node }) => as("A_Const", as("SortBy", node)?.node));
  // A null in their place hides no change.
  const dispensable = new Set([
    ...valuesFromOwnRow(statement, tables, routines).flatMap((value) => [...nodesOf(value)]),
    ...places.flatMap(({ node }) => lotteryIn(node)),
  ]);

  function ofCall({ node, chooses, field, output }: Place, name: string): VaryingPart | Varying["rest"] {
    // age() changes only at midnight.
    const needs: Dependency[] = [...(name === "age" ? [] : spelledIn(`${name}()`)), ...routines.ofCall(name)];
    const isDraw = needs.includes("chance");
    const isTimed = needs.includes("clock") && !chooses;
    if (!isDraw && !isTimed && !needs.includes("session")) return "no";
    const certainty = isDraw || isTimed ? "yes" : "perhaps";
    const { funcformat, location = 0 } = as("FuncCall", node) ?? {};
    if (funcformat !== "COERCE_EXPLICIT_CALL") return certainty;

    const picksRows = (isDraw && (chooses || sortsByPlace)) || ((isDraw || isTimed) && chosenBy.has(output ?? name));
    if (!picksRows && !needs.includes("tables") && ![...nodesOf(node)].some(readsRow)) {
      const isWholeValue = field === "val" || field === "items";
      return { location, hasBrackets: true, constant: isDraw && isWholeValue ? "key" : "sample" };
    }
    return dispensable.has(node) ? { location, hasBrackets: true, constant: "null" } : certainty;
  }

  function judge(place: Place): VaryingPart | Varying["rest"] {
    const { node, chooses, field, output } = place;
    const name = nameOf(node);
    if (name) return ofCall(place, name);

    const { op, location = 0 } = as("SQLValueFunction", node) ?? {};
    if (op) {
      const isClock = /TIME|DATE/.test(op);
      if (isClock && chooses) return "no";
      return isClock && chosenBy.has(output) ? "yes" : { location, hasBrackets: op.endsWith("_N"), constant: "sample" };
    }

    const text = as("A_Const", node)?.sval?.sval ?? params[(as("ParamRef", node)?.number ?? 0) - 1];
    const isNow = !chooses && NOW.test(text ?? "");
    if (dispensable.has(node) && (isNow || field === "limitCount")) {
      return { location: locationOf(node) ?? 0, hasBrackets: false, constant: "null" };
    }
    const needs = routines.ofRelation(as("RangeVar", node)?.relname ?? "");
    const sample = as("RangeTableSample", node);
    if (isNow || needs.includes("chance") || (sample && !sample.repeatable)) return "yes";
    return needs.includes("clock") || needs.includes("session") ? "perhaps" : "no";
  }

  const found = places.map(judge);
  return {
    parts: found.filter((each) => typeof each === "object"),
    rest: found.includes("yes") ? "yes" : found.includes("perhaps") ? "perhaps" : "no",
  };
}
