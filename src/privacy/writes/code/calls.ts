// What a function or an operator makes of its operands. One that isn't listed here may fail on any of them.

import type { FuncCall, Node } from "libpg-query";
import { whole, whyUnsafe } from "../../../sql/builtins.ts";
import { isListed, OUTWARD, SQL_BUILDERS } from "../../../sql/extensions.ts";
import { as, textOf } from "../../../sql/parser.ts";
import { onlyComputes } from "../../routines.ts";
import { whyUncallable } from "../../system.ts";
import type { DefinedRoutine } from "../surroundings.ts";
import type { QueryScope, TraceFlow } from "./flow.ts";
import { isCompiled, sequenceIn } from "./library.ts";
import { RUNS_UNSEEN_SQL, Unfollowable } from "./steps.ts";
import {
  anythingFrom,
  CHOSEN_TRACE,
  computedFrom,
  derivedOrigin,
  eitherOf,
  fieldIn,
  isAlwaysNull,
  JSON_OBJECT,
  NULL_TRACE,
  neverNull,
  onlyText,
  type Possible,
  rowTrace,
  SECRET_TRACE,
  type Trace,
} from "./trace.ts";

/** These never fail, and give null only for null. */
const STRICT = whole(
  "lower|upper|initcap|[blr]trim|md5|sha\\d+|(char_|octet_)?length|replace|translate|reverse|unaccent|uuid_generate_v[35]",
  "to_tsvector|setweight|strip|to_jsonb?|row_to_json|hstore(_to_jsonb?)?|jsonb?_(strip_nulls|typeof|pretty)|akeys|cardinality",
);
/** These never fail, and never give null. */
const TOTAL = whole("concat|jsonb?_build_(object|array)|count|num_(non)?nulls|quote_nullable|array_append");
/** These never fail either. */
const SAFE = whole(
  "min|max|bool_(and|or)|every|(array|string|jsonb?(_object)?)_agg",
  "unnest|each|skeys|array_to_string|concat_ws",
);
/** Nor do these, if all but their first operand are literals. */
const SAFE_WITH_LITERALS = whole(
  "left|right|substr(ing)?|split_part|regexp_replace|[lr]pad|encode|digest|to_char|array_length",
  "!?~~?\\*?",
);
/** Nor these, on an object. */
const SAFE_ON_OBJECTS = whole("jsonb?_(each(_text)?|object_keys)|-|#-");
const SAFE_OPERATORS = whole("\\|\\||->>?|#>>?|\\?[|&]?|@>|<@|&&");
const ORDERLESS = whole("count|sum|avg|min|max|bool_(and|or)|every");
const CLOCK = whole("now|(clock|statement|transaction)_timestamp|txid_current|pg_current_xact_id");
const RANDOM = whole("gen_random_uuid|uuid_generate_v[14]\\w*|uuidv[47]");
/** The caller can see what these do. */
const LASTING = whole("pg_notify|pg_(try_)?advisory_\\w+|set_config|setseed");

export function callTrace(flow: TraceFlow, call: FuncCall, operands: Trace[], scope: QueryScope): Trace {
  const { funcname = [], args = [], over } = call;
  const [name = "", schema] = funcname.map(textOf).reverse();
  const named = flow.library.routinesNamed(name);
  const routines = named.filter((each) => each.name !== name || (schema ?? each.schema) === each.schema);
  if (routines.length === 0) throw new Unfollowable(`calls ${name}(), which can't be found`);
  const isAggregate = routines.some((each) => each.isAggregate);
  scope.hasAggregate ||= isAggregate && !over;
  scope.needsOrder ||= over !== undefined || (isAggregate && !ORDERLESS.test(name));

  const isPositional = !call.func_variadic && !args.some((each) => as("NamedArgExpr", each));
  const compiled = routines.filter(isCompiled);
  const results = [
    ...routines
      .filter((each) => !isCompiled(each))
      .map((each) => flow.call(each, operands, isPositional && each.name === name)),
    ...(compiled.length > 0 ? [compiledTrace(flow, name, compiled, args, operands)] : []),
  ];
  const result = eitherOf(results);
  if (!routines.some(({ returnsSet }) => returnsSet)) return result;
  scope.hasSetFunction = true;
  scope.isSecret ||= result.isSecret;
  return result;
}

function compiledTrace(
  flow: TraceFlow,
  name: string,
  routines: DefinedRoutine[],
  args: Node[],
  operands: Trace[],
): Trace {
  for (const routine of routines) refuseUnknown(routine, args);
  if (/^(next|curr|set)val$/.test(name)) return drawn(flow, name, args, operands);
  if (LASTING.test(name)) flow.show(operands);
  // It gives sizes, statistics or the like.
  if (routines.some(({ isBuiltIn }) => isBuiltIn) && whyUncallable(name, args.length, textOf(args[0])))
    return { ...SECRET_TRACE, type: typeGivenBy(routines) };
  const [first = NULL_TRACE] = operands;
  for (const { isNullSecret, isMapKey } of keysGiven(name, operands))
    flow.mayFail([{ isSecret: isNullSecret && !isMapKey }]);
  const isOfRow = /^(to_jsonb?|row_to_json|hstore)$/.test(name) && operands.length === 1 && first.type !== "array";
  const fields = isOfRow ? first.fields : undefined;
  const isObject = /_object(_agg)?$/.test(name) || (fields && name !== "hstore");
  const type = isObject ? JSON_OBJECT : /^(min|max)$/.test(name) ? first.type : typeGivenBy(routines);
  const isOwn = routines.every(({ isBuiltIn, extension }) => isBuiltIn || extension !== null);
  if (isOwn && (CLOCK.test(name) || RANDOM.test(name))) return { isFresh: true, type };
  if (isOwn && STRICT.test(name)) {
    if (operands.length === 1 && isAlwaysNull(first)) return NULL_TRACE;
    return { ...computedFrom(operands, type), fields, origin: derivedOrigin(name, operands) };
  }
  // A count tells only which values are null.
  if (isOwn && name === "count" && !operands.some(({ isNullSecret }) => isNullSecret)) return { isChosen: true, type };
  if (isOwn && TOTAL.test(name)) return neverNull(computedFrom(operands, type));
  // Any other function may go by a setting, which the caller can change.
  const isFixed = routines.every(({ isImmutable }) => isImmutable) || args.length === 0;
  const inputs = isFixed ? operands : [...operands, CHOSEN_TRACE];
  if (!(isOwn && cannotFailOn(name, operands))) flow.mayFail(inputs);
  const result = anythingFrom(inputs, type);
  // These are null only if there are no rows.
  return isOwn && /^(array|jsonb?)_agg$/.test(name) ? { ...result, isNullSecret: false } : result;
}

/** The keys of the map that a call makes. It fails if one is null. */
function keysGiven(name: string, operands: readonly Trace[]): readonly Trace[] {
  const everyOther = (all: readonly Trace[]): Trace[] => all.filter((_, at) => at % 2 === 0);
  if (/^jsonb?_(build_object|object_agg)$/.test(name)) return everyOther(operands);
  const [list = NULL_TRACE, values] = operands;
  if (name !== "hstore" || !/^(array|_.*)$/.test(list.type ?? "")) return [];
  const elements = list.fields?.map(({ trace }) => trace) ?? [anythingFrom([list])];
  return values ? elements : everyOther(elements);
}

const typeGivenBy = (routines: readonly DefinedRoutine[]): string | undefined =>
  eitherOf(
    routines.filter(({ resultType }) => !resultType.startsWith("any")).map(({ resultType }) => ({ type: resultType })),
  ).type;

function cannotFailOn(name: string, [first, ...rest]: readonly Trace[]): boolean {
  if (SAFE_ON_OBJECTS.test(name)) return first?.type === JSON_OBJECT || first?.type === "hstore";
  if (name === "current_setting") return rest[0]?.possible?.join() === "true";
  // A null has no %I, and a width may be no number.
  if (name === "format" || name === "date_trunc") return !/%[^%sL]*[I*]/.test((first && onlyText(first)) ?? "%I");
  return (
    SAFE.test(name) ||
    SAFE_OPERATORS.test(name) ||
    (SAFE_WITH_LITERALS.test(name) && rest.every(({ possible }) => possible))
  );
}

/** Throws for a compiled function that may read or write more than its arguments. */
function refuseUnknown(routine: DefinedRoutine, args: readonly Node[]): void {
  const { name, isBuiltIn, isImmutable, isAggregate, extension, language, source } = routine;
  const own = language === "internal" && !isBuiltIn && !isAggregate ? source : name;
  const isSet = name === "set_config" && whyUncallable(name, args.length, textOf(args[0]));
  if (isSet || (!LASTING.test(own) && whyUnsafe(own, args.length)) || /_to_xml/.test(own))
    throw new Unfollowable(RUNS_UNSEEN_SQL);
  const computes = isImmutable && !isListed(OUTWARD, routine) && !isListed(SQL_BUILDERS, routine);
  if (!(isBuiltIn || isAggregate || computes || onlyComputes(extension, name)))
    throw new Unfollowable(`calls ${name}(), which is compiled and can't be followed`);
}

function drawn(flow: TraceFlow, name: string, args: readonly Node[], operands: readonly Trace[]): Trace {
  const sequences = flow.library.tablesNamed({ relname: sequenceIn(args) });
  const arePrivate = sequences.length > 0 ? sequences.map(({ privacy }) => privacy.isPrivate) : [true, false];
  if (arePrivate.includes(false)) flow.show(operands);
  // currval() fails if the session has drawn no number yet.
  if (name !== "nextval") flow.mayFail([...operands, CHOSEN_TRACE]);
  if (flow.isSteered) for (const each of sequences) flow.branches.sequences.add(each.name);
  return {
    ...neverNull(arePrivate.includes(true) ? SECRET_TRACE : CHOSEN_TRACE),
    isChosen: false,
    isFresh: name === "nextval",
    type: "int4",
  };
}

const NOT_DISTINCT = "is not distinct from";

export function operatorTrace(flow: TraceFlow, name: string, operands: Trace[]): Trace {
  const own = flow.library.routinesNamed(name).map((routine) => {
    if (!isCompiled(routine)) return flow.call(routine, operands, false);
    refuseUnknown(routine, []);
    return anythingFrom(operands);
  });
  return eitherOf([builtInOperator(flow, name, operands), ...own]);
}

function builtInOperator(flow: TraceFlow, name: string, operands: Trace[]): Trace {
  const [left = NULL_TRACE, right = NULL_TRACE] = operands;
  if (name === "=" || name === NOT_DISTINCT) return equality(left, right, name === NOT_DISTINCT);
  if (name === "<>") return negated(equality(left, right, false));
  if (/^[<>]=?$/.test(name)) return (left.fields ? anythingFrom : computedFrom)(operands, "bool");
  const isMap = left.fields && (left.type === JSON_OBJECT || left.type === "hstore");
  const keys = isMap ? (right.fields?.map(({ trace }) => trace) ?? [right]).map(onlyText) : [undefined];
  if (name === "-" && !keys.includes(undefined) && right.type !== "hstore" && right.type !== JSON_OBJECT) {
    const kept = rowTrace(left.fields?.filter((field) => !keys.includes(field.name)) ?? [], left.type);
    return { ...kept, mayBeNull: left.mayBeNull, isNullSecret: left.isNullSecret };
  }
  const member = /^->>?$/.test(name) && keys.length === 1 && keys[0] !== undefined && fieldIn(left, keys[0]);
  if (member) return { ...computedFrom([member]), mayBeNull: true };
  const isStep = /^[-+]$/.test(name) && right.type === "int4" && onlyText(right) === "1";
  // A stored counter would take billions of writes to overflow, but the caller can give a number that is at its limit.
  const isCounter = isStep && left.isSecret && !left.holdsChosen && /^(int[48]|numeric)$/.test(left.type ?? "");
  if (!isCounter && !cannotFailOn(name, operands))
    flow.mayFail(/^[/%]$/.test(name) ? [...operands, CHOSEN_TRACE] : operands);
  const keepsType = isStep || (/^(\|\||-)$/.test(name) && /^(json|hstore|tsvector|_)/.test(left.type ?? ""));
  return (keepsType || name === "||" ? computedFrom : anythingFrom)(operands, keepsType ? left.type : undefined);
}

export const distinctness = (flow: TraceFlow, operands: Trace[]): Trace =>
  negated(
    eitherOf([
      operatorTrace(flow, NOT_DISTINCT, operands),
      ...flow.library.routinesNamed("=").map(() => operatorTrace(flow, "=", operands)),
    ]),
  );

const TRUTHS = [true, false, null];

const truthsOf = ({ possible }: Trace): readonly Possible[] =>
  possible?.every((each) => typeof each !== "string") ? possible : TRUTHS;

/** What can have only one value tells nothing. */
function truthTrace(from: Trace, truths: readonly Possible[]): Trace {
  const possible = TRUTHS.filter((each) => truths.includes(each));
  return { ...(possible.length > 1 && from), type: "bool", mayBeNull: possible.includes(null), possible };
}

export const negated = (trace: Trace): Trace =>
  truthTrace(
    computedFrom([trace]),
    truthsOf(trace).map((each) => (each === null ? null : !each)),
  );

/** OR where `decisive` is true, and AND where it is false. */
export function combined(operands: readonly Trace[], decisive: boolean): Trace {
  const combine = (one: Possible, other: Possible): Possible =>
    one === decisive || other === decisive ? decisive : one === null || other === null ? null : !decisive;
  const truths = operands
    .map(truthsOf)
    .reduce((all, next) => [...new Set(all.flatMap((one) => next.map((other) => combine(one, other))))], [!decisive]);
  return truthTrace(anythingFrom(operands), truths);
}

/** It tells only whether the operands are null. */
export function nullness(operands: readonly Trace[]): Trace {
  const isSecret = operands.some(({ isNullSecret }) => isNullSecret);
  return { ...computedFrom(operands, "bool"), isPrivate: isSecret, isSecret, isNullSecret: isSecret };
}

/** With `isTotal`, nulls are equal. */
function equality(left: Trace, right: Trace, isTotal: boolean): Trace {
  const operands = [left, right];
  const orNull = (truths: Possible[]): Possible[] =>
    operands.some(({ mayBeNull }) => mayBeNull) ? [...truths, isTotal ? false : null] : truths;
  if (left.fields && left.fields.length === right.fields?.length && left.type === right.type) {
    const { fields } = left;
    const isMap = left.type === JSON_OBJECT || left.type === "hstore";
    // A map compares its values as they are spelt, which the pseudonyms of citext or a number don't show.
    const own = (trace: Trace): Trace =>
      isMap && /^(citext|number) /.test(trace.masking ?? "") ? { ...trace, masking: undefined } : trace;
    const allEqual = (areNullsEqual: boolean): Trace =>
      combined(
        fields.map(({ name, trace }, at) =>
          equality(
            own(trace),
            (isMap ? fieldIn(right, name) : right.fields?.[at]?.trace) ?? SECRET_TRACE,
            areNullsEqual,
          ),
        ),
        false,
      );
    // Nulls inside a value are equal, but not in ROW(…) while it is written out.
    const all = eitherOf([allEqual(true), allEqual(isTotal || fields[0]?.name !== "f1")]);
    return truthTrace(anythingFrom([all, nullness(operands)]), left.mayBeNull ? TRUTHS : orNull([...truthsOf(all)]));
  }
  if (left.origin !== undefined && left.origin === right.origin)
    return truthTrace(nullness(operands), isTotal ? [true] : orNull([true]));
  if (operands.some(isAlwaysNull)) return truthTrace(nullness(operands), isTotal ? [true, false] : [null]);
  // Other literals may be equal as numbers or dates.
  if (left.possible && right.possible && operands.some(({ origin }) => origin === "tg_op")) {
    const truths = left.possible.flatMap((one) => right.possible?.map((other) => one === other) ?? []);
    return truthTrace(computedFrom(operands), orNull(truths));
  }
  const isOpen = left.masking !== undefined && left.masking === right.masking && !/^(opaque|blank) /.test(left.masking);
  return truthTrace(isOpen ? nullness(operands) : anythingFrom(operands), orNull([true, false]));
}
