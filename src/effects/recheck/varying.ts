// The parts of a statement that give another result each time, although no row has changed.
import type { Node } from "libpg-query";
import type { TextParam } from "../../db/statement.ts";
import { as, nodesOf } from "../../sql/parser.ts";
import { type Dependency, type Routines, spelledIn } from "../catalog/routines.ts";
import { namesIn } from "../derive/mentions.ts";

/** A call without a column among its arguments, for which a recheck can put one of its results. */
export interface VaryingCall {
  readonly location: number;
  readonly hasBrackets: boolean;
  /** It draws by chance, and nothing is computed from it where it stands. */
  readonly isBareDraw: boolean;
}

export interface Varying {
  readonly calls: readonly VaryingCall[];
  /** Whether the result varies even with those calls replaced. */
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
  /** The name of the output that it is a part of. */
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

/**
 * The clock in a condition is left to run: a row that was added since the preview may only be seen at the later time.
 */
export function varyingIn(statement: Node, params: readonly TextParam[], routines: Routines): Varying {
  const places = [...placesIn(statement)];
  const choosing = places.filter(({ chooses }) => chooses);
  const chosenBy = new Set<string | undefined>(choosing.flatMap(({ node }) => namesIn(node)?.slice(-1) ?? []));
  const sortsByPlace = choosing.some(({ node }) => as("A_Const", as("SortBy", node)?.node));
  const calls: VaryingCall[] = [];
  const doubts = new Set<Varying["rest"]>();

  for (const { node, chooses, field, output } of places) {
    const keyword = as("SQLValueFunction", node);
    if (keyword) {
      const { op = "", location = 0 } = keyword;
      const isClock = /TIME|DATE/.test(op);
      if (isClock && !chooses && chosenBy.has(output)) doubts.add("yes");
      else if (!isClock || !chooses) calls.push({ location, hasBrackets: op.endsWith("_N"), isBareDraw: false });
    }

    const relation = routines.ofRelation(as("RangeVar", node)?.relname ?? "");
    const sample = as("RangeTableSample", node);
    const text = as("A_Const", node)?.sval?.sval ?? params[(as("ParamRef", node)?.number ?? 0) - 1];
    if (relation.includes("chance") || (sample && !sample.repeatable) || (!chooses && NOW.test(text ?? "")))
      doubts.add("yes");
    if (relation.includes("clock") || relation.includes("session")) doubts.add("perhaps");

    const call = as("FuncCall", node);
    const name = as("String", call?.funcname?.at(-1))?.sval;
    if (!call || !name) continue;
    // age() changes only at midnight.
    const needs: Dependency[] = [...(name === "age" ? [] : spelledIn(`${name}()`)), ...routines.ofCall(name)];
    const isDraw = needs.includes("chance");
    const isTimed = needs.includes("clock") && !chooses;
    if (!isDraw && !isTimed && !needs.includes("session")) continue;

    const picksRows = (isDraw && (chooses || sortsByPlace)) || ((isDraw || isTimed) && chosenBy.has(output ?? name));
    const isAlone =
      call.funcformat === "COERCE_EXPLICIT_CALL" && !needs.includes("tables") && ![...nodesOf(call)].some(readsRow);
    if (picksRows || !isAlone) doubts.add(isDraw || isTimed ? "yes" : "perhaps");
    else {
      const isBareDraw = isDraw && (field === "val" || field === "items");
      calls.push({ location: call.location ?? 0, hasBrackets: true, isBareDraw });
    }
  }
  return { calls, rest: doubts.has("yes") ? "yes" : doubts.has("perhaps") ? "perhaps" : "no" };
}

const readsRow = (node: Node): boolean => !!(as("ColumnRef", node) ?? as("SubLink", node));
