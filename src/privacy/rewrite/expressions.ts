// Follows private values through expressions. Any use that isn't listed here needs the value itself.
import type { A_Expr, A_Indirection, CaseExpr, FuncCall, Node, SubLink, TypeCast, WindowDef } from "libpg-query";
import { as, constantIn, insideCast, kindOf, textOf } from "../../sql/parser.ts";
import { familyOfType } from "../pseudonym.ts";
import { columnTaint, isRecastFor, recast, spanOf } from "./columns.ts";
import { equated, isDetermined } from "./dependencies.ts";
import { comparedInClear, comparedWithSupplied, lookedUpAsText, lookedUpInPlace } from "./lookups.ts";
import { fieldNamed, type Namespace, namesIn } from "./namespace.ts";
import {
  areAlike,
  composed,
  GAP,
  hasSpellings,
  isArray,
  isGroupable,
  known,
  type MaskedValue,
  type Output,
  rowOf,
  sharedBy,
  spelt,
  type Taint,
} from "./taint.ts";
import type { StatementWalk } from "./walk.ts";

type Result = Taint | undefined;

const PASSES_ON = /^(lag|lead|first_value|last_value|nth_value|any_value)$/;
const JOINS_TEXT = /^(concat|concat_ws|string_agg)$/;
const TO_JSON = /^(to_jsonb?|row_to_json|array_to_json|json_scalar|jsonb?_strip_nulls|jsonb_pretty)$/;
const BUILDS_LIST = /^(jsonb?_(agg(_strict)?|build_array)|json_array(agg)?)$/;
const EXTREME = /^(min|max)$/;
const COUNTS = /^(count|num_nulls|num_nonnulls)$/;
const MEASURES = /^(cardinality|array_length|jsonb?_array_length)$/;
/** In a stored definition these keep enough of a value for the result to be masked, and not withheld. */
const KEEPS_VALUE = /^(lower|upper|initcap|btrim|ltrim|rtrim|md5)$/;
const AGGREGATES =
  /^(count|sum|avg|min|max|bool_(and|or)|every|\w+_(array)?agg|any_value|stddev\w*|var\w*|percentile_\w+|mode)$/;
const SQL_JSON = /^Json(Object|Array)(Constructor|QueryConstructor|Agg)$/;

const BY_PSEUDONYM =
  "Compare it with another masked column or with a pseudonym from an earlier reply, or test it with IS NULL.";
const BY_VALUE = "Look a row up with = or IN and literals or parameters, with no function around either side.";
const BY_PARTS =
  "Pseudonyms can't show whether two such values are equal. Add the table's key or the masked columns themselves to " +
  "GROUP BY or DISTINCT, or count DISTINCT (a, b).";

export class Expressions {
  constructor(
    readonly walk: StatementWalk,
    readonly namespace: Namespace,
  ) {}

  /** `isRequired`: every row of the level's result satisfies it. */
  taint(node: Node | undefined, isRequired = false): Result {
    if (!node) return undefined;
    if ("ColumnRef" in node) return columnTaint(node.ColumnRef, this.namespace, this.walk);
    if ("A_Const" in node || "ParamRef" in node) return undefined;
    if ("A_Expr" in node) return this.#operation(node.A_Expr, isRequired);
    if ("FuncCall" in node) return this.#call(node.FuncCall);
    if ("TypeCast" in node) return this.#cast(node.TypeCast);
    if ("SubLink" in node) return this.#subquery(node.SubLink);
    if ("CaseExpr" in node) return this.#case(node.CaseExpr);
    if ("A_Indirection" in node) return this.#part(node.A_Indirection);
    if ("CoalesceExpr" in node) return this.either(this.#outputs(node.CoalesceExpr.args));
    if ("RowExpr" in node) return composed(this.#taints(node.RowExpr.args));
    if ("NullTest" in node) return this.#nullTest(node.NullTest.arg);
    if ("GroupingFunc" in node) return secretIn(this.#taints(node.GroupingFunc.args));
    if ("SelectStmt" in node) return rowOf(this.walk.query(node, this.namespace));
    if ("A_ArrayExpr" in node) return this.#arrayOf(this.either(this.#outputs(node.A_ArrayExpr.elements)));
    if ("BoolExpr" in node) {
      const { boolop, args = [] } = node.BoolExpr;
      return this.#used(
        args.map((arg) => this.taint(arg, isRequired && boolop === "AND_EXPR")),
        "used as a condition",
      );
    }
    if ("SortBy" in node) return this.#sortedBy(node.SortBy.node);
    if ("WindowDef" in node) return this.window(node.WindowDef);
    const inside = this.inside(node);
    if (SQL_JSON.test(kindOf(node)))
      return composed(inside, { isGroupable: false, isJson: true, isList: kindOf(node).includes("Array") });
    return /^Json(KeyValue|ValueExpr)$/.test(kindOf(node))
      ? composed(inside)
      : this.#used(inside, "used in this expression");
  }

  /** The taints of the expressions in any part of a tree. */
  inside(tree: object): Result[] {
    return Object.values(tree).flatMap((child: unknown) => {
      if (typeof child !== "object" || child === null) return [];
      return !Array.isArray(child) && /^[A-Z]/.test(Object.keys(child)[0] ?? "")
        ? [this.taint(child as Node)]
        : this.inside(child);
    });
  }

  /** For a condition, a limit or anything else that decides which rows there are. */
  steer(node: Node | undefined, isRequired = false): void {
    this.requireClear(this.taint(node, isRequired));
  }

  requireClear(taint: Result): void {
    if (!taint) return;
    this.walk.needsValue(taint, "used as a condition", BY_PSEUDONYM);
    this.walk.refuse("it", "chooses its rows by a private value");
  }

  /** For GROUP BY and DISTINCT. `along` are the keys that rows are grouped by whenever they are by these. */
  groupBy(keys: readonly Output[], along = keys): void {
    for (const taint of this.#keys(keys, along)) this.requireClear(taint);
  }

  #keys(keys: readonly Output[], along = keys): Result[] {
    return keys.map((key) => this.#grouped(key.taint, () => isDetermined(key, along, this.namespace)));
  }

  #grouped(taint: Result, isRedundant?: () => boolean): Result {
    if (!taint) return undefined;
    this.walk.note("sorts");
    if (isGroupable(taint) || (taint.form !== "secret" && isRedundant?.())) return undefined;
    const hint = taint.form === "value" ? "Pseudonyms of its type can't be compared. Use the table's key." : BY_PARTS;
    return this.walk.needsValue(taint, "grouped or compared in this form", hint);
  }

  /** The result of `=` between two values. */
  compared(left: Result, right: Result): Result {
    const taint = left ?? right;
    if (!taint) return undefined;
    if (areAlike(left, right)) return this.#grouped(taint);
    const secret = secretIn([left, right]);
    if (secret) return secret;
    if (left && right)
      return this.walk.needsValue(
        left,
        `compared with ${right.label}, whose pseudonyms are made in another way`,
        "Join on a key instead.",
      );
    if (taint.form === "value" && taint.family === "blank") return this.walk.needsValue(taint, "compared");
    const isLookup = taint.form === "value" && taint.lookup;
    return this.walk.needsValue(taint, "compared with a real value", isLookup ? BY_VALUE : BY_PSEUDONYM);
  }

  /** Of a value that is any one of these, as in CASE or UNION. */
  either(all: readonly Output[]): Result {
    const choices = all.filter(({ node }) => !constantIn(node)?.isnull);
    const taints = choices.map(({ taint }) => taint);
    const first = taints.find((taint) => taint !== undefined);
    if (!first || choices.length === 1) return first;
    const widest = taints.find((taint) => taint?.form === "value" && hasSpellings(taint)) ?? first;
    if (first.form === "value" && widest.form === "value" && taints.every((taint) => areAlike(taint, widest))) {
      const isOneColumn = taints.every(
        (taint) => taint?.form === "value" && taint.lookup?.column === first.lookup?.column,
      );
      return isOneColumn ? first : { ...widest, lookup: undefined };
    }
    // Its pseudonyms would show which real values equal a clear one.
    if (!this.walk.rewriting && choices.some(({ taint, node }) => !taint && !constantIn(node)))
      return this.#used(taints, "mixed");
    const unlike = taints.find((taint) => taint?.form === "value" && !holdsText(taint));
    if (this.walk.rewriting && unlike)
      return this.walk.needsValue(unlike, "mixed with other values", "Cast each of them to text.");
    this.#asText(choices);
    return composed(taints, { ...sharedBy(taints), isGroupable: false });
  }

  window({ partitionClause, orderClause, startOffset, endOffset }: WindowDef): Result {
    this.walk.note("dependsOnOrder");
    const partitions = this.#keys(this.#outputs(partitionClause));
    return this.#used(
      [...partitions, ...this.#taints([...(orderClause ?? []), startOffset, endOffset])],
      "used in a window",
    );
  }

  #nullTest(node: Node | undefined): Result {
    const taint = this.taint(node);
    if (taint?.form === "value" && taint.type === "record")
      return this.walk.needsValue(taint, "tested with IS NULL, which looks at its fields", "Use num_nulls(column).");
    if (taint) this.walk.note("testsNull");
    return secretIn([taint]);
  }

  #sortedBy(node: Node | undefined): Result {
    const taint = this.taint(node);
    if (taint) this.walk.note("sorts");
    return this.#used([taint], "sorted by", UNSORTED);
  }

  #taints(nodes: readonly (Node | undefined)[] = []): Result[] {
    return nodes.map((node) => this.taint(node));
  }

  #outputs(nodes: readonly (Node | undefined)[] = []): Output[] {
    return nodes.flatMap((node) => (node ? [{ node, taint: this.taint(node) }] : []));
  }

  #used(taints: readonly Result[], use: string, hint?: string): Result {
    const taint = secretIn(taints) ?? taints.find((each) => each !== undefined);
    return taint && this.walk.needsValue(taint, use, hint);
  }

  /** A pseudonym is a uuid, which PostgreSQL won't put where text was. */
  #asText(outputs: readonly Output[]): void {
    const edits = this.walk.rewriting?.edits;
    for (const { node, taint } of outputs) {
      const ref = as("ColumnRef", node);
      if (edits && ref && taint?.form === "value") edits.append(spanOf(ref, edits), "::pg_catalog.text");
    }
  }

  #operation(expr: A_Expr, isRequired: boolean): Result {
    const { kind = "", lexpr, rexpr } = expr;
    const operator = namesIn(expr.name)
      .join(".")
      // A stored definition spells out the schema of citext's operators.
      .replace(this.walk.rewriting ? /^pg_catalog\./ : /^.*\./s, "");
    if (/^AEXPR_(OP(_ANY|_ALL)?|IN|(NOT_)?DISTINCT)$/.test(kind) && /^(=|<>)$/.test(operator))
      return this.#equality(expr, isRequired);
    const operands = this.#outputs([lexpr, ...(as("List", rexpr)?.items ?? [rexpr])]);
    const taints = operands.map(({ taint }) => taint);
    if (operator === "||" && kind === "AEXPR_OP") {
      // An array that is null counts as an empty one.
      if (taints.some(isArray)) return this.#used(taints.filter(isArray), "used with ||", "Cast it to text.");
      this.#asText(operands);
      const isAffixed = operands.some(({ node }) => isSupplied(node));
      return spelt(composed(taints, { ...sharedBy(taints), ...(!isAffixed && { isGroupable: false }) }));
    }
    const [left, right] = taints;
    const { rewriting } = this.walk;
    if (rewriting && taints.every((taint) => !taint))
      comparedInClear({ expr, sides: [lexpr, rexpr], namespace: this.namespace, isRequired }, rewriting);
    const key = /^->>?$/.test(operator) && !right ? textOf(rexpr) : undefined;
    const fields = left?.form === "composite" ? known(left.fields ?? []) : [];
    const [field, twin] = key === undefined ? [] : fields.filter(({ name }) => name === key);
    // A value that is itself JSON may be JSON's null, which its pseudonym doesn't show.
    if (field && !twin && !mayBeJson(field.taint)) return spelt(composed([field.taint], { isJson: operator === "->" }));
    if (operator === "-" && left?.form === "composite" && left.fields && constantIn(rexpr)?.sval) return left;
    const isLookup = taints.some((taint) => taint?.form === "value" && taint.lookup);
    const use = /LIKE|SIMILAR/.test(kind)
      ? "matched against a pattern"
      : kind === "AEXPR_NULLIF"
        ? "passed to nullif()"
        : `used with ${operator}`;
    return this.#used(taints, use, isLookup ? BY_VALUE : BY_PSEUDONYM);
  }

  #equality(expr: A_Expr, isRequired: boolean): Result {
    const { kind, lexpr, rexpr } = expr;
    const rowIn = (node: Node | undefined) => as("RowExpr", node)?.args;
    const [row, list] = [rowIn(lexpr), as("List", rexpr)?.items];
    const rows = (list ?? [rexpr]).map(rowIn);
    if (row && rows.every((other) => other?.length === row.length))
      return secretIn(
        row.map((own, at) => {
          const items = rows.map((other) => other?.[at] as Node);
          return this.#equality({ ...expr, lexpr: own, rexpr: list ? { List: { items } } : items[0] }, isRequired);
        }),
      );
    const pair = isRequired && equated(expr, this.namespace);
    if (pair) this.namespace.dependencies?.push(pair, [pair[1], pair[0]]);
    const isQuantified = kind === "AEXPR_OP_ANY" || kind === "AEXPR_OP_ALL";
    const isReversed = !isQuantified && kind !== "AEXPR_IN" && isSupplied(lexpr);
    const sides = isReversed ? ([rexpr, lexpr] as const) : ([lexpr, rexpr] as const);
    const comparison = { expr, sides, namespace: this.namespace, isRequired };
    if (lookedUpInPlace(comparison, this.walk)) return undefined;
    const own = lookedUpAsText(comparison, this.walk) ?? this.taint(sides[0]);
    if (own?.form === "value" && isGroupable(own) && comparedWithSupplied(own, comparison, this.walk)) return undefined;
    const others = this.#taints(as("List", sides[1])?.items ?? [sides[1]]);
    const [other] = others;
    if (this.walk.rewriting && !own && others.every((each) => !each)) comparedInClear(comparison, this.walk.rewriting);
    if (own?.form === "value" && other?.form === "value" && others.length === 1) {
      const beside = (at: 0 | 1, one: MaskedValue, another: MaskedValue): Taint =>
        (isRecastFor(one, another) && recast(sides[at], one, this.namespace, this.walk)) || one;
      return this.compared(beside(0, own, other), beside(1, other, own));
    }
    return secretIn(
      others.map((each) => this.compared(own, (isQuantified && each?.form === "composite" && each.element) || each)),
    );
  }

  #cast({ arg, typeName }: TypeCast): Result {
    const taint = this.taint(arg);
    if (!taint) return undefined;
    const type = namesIn(typeName?.names).at(-1) ?? "";
    const isWhole = !typeName?.typmods && !typeName?.arrayBounds;
    const isText = isWhole && /^(text|varchar)$/.test(type);
    if (taint.form === "value") {
      const isSame = isText
        ? taint.family === "text"
        : isWhole && (type === taint.type || (/^int[248]$/.test(taint.type) && /^(int8|numeric)$/.test(type)));
      if (isSame) return { ...taint, type };
    }
    // Whether a real text parses as JSON would tell of it.
    const parses = this.walk.rewriting || namesIn(as("FuncCall", arg)?.funcname).join().includes("json");
    if (isText) return spelt(composed([taint]));
    if (isWhole && taint.form === "composite" && taint.isJson && /^jsonb?$/.test(type) && parses) return taint;
    return this.walk.needsValue(taint, `cast to ${type}`);
  }

  #case({ arg, args = [], defresult }: CaseExpr): Result {
    const subject = this.taint(arg);
    const arms = args.flatMap((arm) => as("CaseWhen", arm) ?? []);
    const tests = arms.map(({ expr }) => (arg ? this.compared(subject, this.taint(expr)) : this.taint(expr)));
    const value = this.either(this.#outputs([...arms.map(({ result }) => result), defresult]));
    const test = this.#used(tests, "used as a condition");
    return test ? composed([test, value]) : value;
  }

  #part({ arg, indirection = [] }: A_Indirection): Result {
    let taint = this.taint(arg);
    for (const step of indirection) {
      const name = textOf(step);
      const field =
        name !== undefined && taint?.form === "composite" && taint.fields ? fieldNamed(taint.fields, name) : undefined;
      if (name !== undefined && !field) this.walk.call(name);
      const indices = as("A_Indices", step);
      const subscript = indices && this.#used(this.inside(indices), "used as a subscript");
      if (subscript) taint = subscript;
      else if (field) taint = field.taint;
      else if (indices && elementOf(taint)) taint = indices.is_slice ? taint : elementOf(taint);
      else if (taint && !as("A_Star", step))
        taint = this.walk.needsValue(taint, "taken apart", "Name the table's column directly.");
    }
    return taint;
  }

  /** Real arrays would merge into one of more dimensions, which their pseudonyms don't. */
  #arrayOf(element: Result): Result {
    return element && isArray(element)
      ? this.walk.needsValue(element, "put in another array", "Use jsonb_agg or jsonb_build_array.")
      : composed([element], { element, isList: true });
  }

  #subquery({ subLinkType, subselect, testexpr, operName }: SubLink): Result {
    const outputs = this.walk.query(subselect as Node, this.namespace);
    const taints = known(outputs).map(({ taint }) => taint);
    if (subLinkType === "EXISTS_SUBLINK") return undefined;
    if (subLinkType === "ARRAY_SUBLINK") {
      this.walk.note("dependsOnOrder");
      return this.#arrayOf(taints.length === 1 ? taints[0] : composed(taints, { isGroupable: false }));
    }
    if (!testexpr) return taints.length === 1 ? taints[0] : composed(taints);
    const tested = this.#taints(as("RowExpr", testexpr)?.args ?? [testexpr]);
    const operator = namesIn(operName).at(-1) ?? "=";
    if (!/^(=|<>)$/.test(operator) || outputs.includes(GAP) || tested.length !== taints.length)
      return this.#used([...tested, ...taints], `used with ${operator}`, BY_PSEUDONYM);
    return secretIn(tested.map((taint, at) => this.compared(taint, taints[at])));
  }

  #call(call: FuncCall): Result {
    const { args = [], agg_order, agg_filter, over } = call;
    const names = namesIn(call.funcname);
    const last = names.at(-1) as string;
    this.walk.call(last, args.length, stringIn(args[0]));
    const name = names.length === 1 || names[0] === "pg_catalog" ? last : "";

    const { grouped } = this.namespace;
    const wasCounting = grouped?.isCounting === true;
    // The arguments before WITHIN GROUP are outside the aggregate.
    const direct = call.agg_within_group ? this.#outputs(args) : undefined;
    if (grouped && !over && AGGREGATES.test(name)) grouped.isCounting = false;
    const given = direct ?? this.#outputs(args);
    const clauses = this.#taints([...(agg_order ?? []), agg_filter]);
    if (grouped) grouped.isCounting = wasCounting;

    if (over) clauses.push(this.window(over));
    if (call.agg_distinct) clauses.push(...given.map(({ taint }) => this.#grouped(taint)));
    const [first] = given;
    if (grouped && first?.taint && EXTREME.test(name) && !over && this.walk.rewriting) {
      for (const taint of clauses) this.requireClear(taint);
      grouped.extremes.push(first);
      this.#asText(given);
      return composed([first.taint], { isGroupable: false });
    }
    const spread = call.func_variadic ? given.at(-1)?.taint : undefined;
    const value =
      spread?.form === "value" ? this.walk.needsValue(spread, "taken apart") : this.#applied(name, last, given);
    if (/_(array)?agg$|^any_value$/.test(last) && !agg_order && !value) this.walk.note("dependsOnOrder");
    const steering = this.#used(clauses, "used as a condition");
    // The order of an aggregate's pseudonyms is not that of its values.
    const result = value?.form === "composite" && last.endsWith("agg") ? { ...value, isGroupable: false } : value;
    return steering ? composed([steering, result]) : result;
  }

  /** `name` is empty for a function of another schema. */
  #applied(name: string, label: string, given: readonly Output[]): Result {
    const taints = given.map(({ taint }) => taint);
    const [first, ...rest] = taints;
    if (taints.every((taint) => !taint)) return undefined;
    const isAlone = rest.every((taint) => !taint);
    const built = first?.form === "composite" ? first : undefined;
    if (COUNTS.test(name) || (MEASURES.test(name) && isAlone && built?.isList)) return secretIn(taints);
    if (PASSES_ON.test(name) && !rest[0]) return this.either(given.filter((_, at) => at !== 1));
    if (name === "array_agg") return this.#arrayOf(first);
    if (name === "unnest" && isAlone && built?.element) return built.element;
    const json = jsonOf(name, taints);
    if (json) return json;
    const isPlainFormat = name === "format" && /^([^%]|%s)*$/.test(stringIn(given[0]?.node) ?? "%");
    if (JOINS_TEXT.test(name)) this.#asText(given);
    // Even of one value, these make the same text of null as of ''.
    if (JOINS_TEXT.test(name) || isPlainFormat || name === "array_to_string")
      return composed(taints, { isGroupable: false });
    if (!this.walk.rewriting && KEEPS_VALUE.test(name) && rest.length === 0)
      return composed(taints, { isGroupable: false });
    const isLookup = first?.form === "value" && first.lookup;
    const hint = EXTREME.test(name) ? ANY_ONE : isLookup ? BY_VALUE : undefined;
    return this.#used(taints, `passed to ${label}()`, hint);
  }
}

export const ANY_ONE = "Group by the column or by its table's key, or take (array_agg(column))[1].";
export const UNSORTED = "Pseudonyms have no meaningful order. Sort by a column that isn't masked, such as the key.";

/** Undefined unless the function makes JSON of its arguments. */
function jsonOf(name: string, taints: readonly Result[]): Result {
  const [first, ...rest] = taints;
  const json = (isGroupable: boolean, isList = false): Result =>
    spelt(composed(taints, { isJson: true, isList, ...(!isGroupable && { isGroupable }) }));
  // json_array leaves nulls out, and an object keeps one of two equal keys.
  if (BUILDS_LIST.test(name)) return json(name !== "json_array", true);
  if (/^jsonb?_build_object$/.test(name)) return json(taints.every((taint, at) => at % 2 === 1 || !taint));
  if (/^jsonb?_object_agg$/.test(name) && !first) return json(false);
  if (!TO_JSON.test(name) || rest.some((taint) => taint)) return undefined;
  if (first?.form !== "composite" || (name.endsWith("_nulls") && rest.length > 0)) return json(first?.form === "value");
  return spelt({ ...first, element: undefined, isJson: true });
}

const elementOf = (array: Result): Result => (array?.form === "composite" ? array.element : undefined);

function secretIn(taints: readonly Result[]): Result {
  return composed(taints.filter((taint) => taint?.form === "secret"));
}

/** Any other cast could make another string of it, as `varchar(9)` does. */
function stringIn(node: Node | undefined): string | undefined {
  const cast = as("TypeCast", node);
  const isWhole = !cast || /^(pg_catalog\.)?text$/.test(namesIn(cast.typeName?.names).join("."));
  return isWhole ? constantIn(node)?.sval?.sval : undefined;
}

const isSupplied = (node: Node | undefined): boolean => Boolean(constantIn(node) ?? as("ParamRef", insideCast(node)));

const holdsText = ({ family, type }: MaskedValue): boolean =>
  (family === "blank" ? familyOfType(type) : family).endsWith("text");

const mayBeJson = (taint: Result): boolean =>
  taint !== undefined &&
  taint.form !== "secret" &&
  !isGroupable(taint) &&
  !(taint.form === "value" && holdsText(taint));
