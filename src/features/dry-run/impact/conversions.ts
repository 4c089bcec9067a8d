// What PostgreSQL does to turn a value of one type into another. See find_coercion_pathway and ATColumnChangeRequiresRewrite.
import type { DeclaredType } from "./objects.ts";

export type CastContext = "assignment" | "explicit";

/** With any domains taken off. Undefined if one is over a type that isn't known. */
function baseOf(declared: DeclaredType | undefined): DeclaredType | undefined {
  return declared?.type.isDomain && !declared.isArray ? baseOf(declared.type.base) : declared;
}

export const isSameType = (a: DeclaredType | undefined, b: DeclaredType | undefined): boolean =>
  a !== undefined && a.type === b?.type && a.isArray === b.isArray;

/** Whether it is a domain that has values to check. */
export function isConstrained(declared: DeclaredType | undefined): boolean {
  if (!declared?.type.isDomain || declared.isArray) return false;
  const { isNotNull, dependents, base } = declared.type;
  return (
    isNotNull ||
    [...dependents].some(([{ kind }, tie]) => kind === "domain constraint" && tie === "auto") ||
    isConstrained(base)
  );
}

/** `relabel` leaves the bytes as they are. Undefined if it can't be told. */
export function castBetween(
  source: DeclaredType | undefined,
  target: DeclaredType | undefined,
  context: CastContext,
): "relabel" | "convert" | "none" | undefined {
  const [from, to] = [baseOf(source), baseOf(target)];
  if (!from || !to) return undefined;
  if (isSameType(from, to)) return "relabel";
  if (from.isArray && to.isArray) {
    const elements = castBetween({ ...from, isArray: false }, { ...to, isArray: false }, context);
    return elements === "relabel" ? "convert" : elements;
  }
  const cast = from.isArray || to.isArray ? undefined : from.type.casts.get(to.type);
  if (cast && cast.context === "e" && context === "assignment") return "none";
  if (cast) return cast.method === "b" ? "relabel" : "convert";
  if (isOf(to, "S") || (context === "explicit" && isOf(from, "S"))) return "convert";
  const isUncatalogued = [from, to].some(({ type, isArray }) =>
    isArray ? false : /[AC]/.test(type.category) || (type.isNew && type.category !== "E"),
  );
  return isUncatalogued ? undefined : "none";
}

/** Whether they are of different categories, with no assignment cast from `source` to `target`. */
export function isAlien(source: DeclaredType | undefined, target: DeclaredType | undefined): boolean {
  const [from, to] = [baseOf(source), baseOf(target)].map((each) => (each?.isArray ? "A" : each?.type.category));
  return from !== to && castBetween(source, target, "assignment") === "none";
}

const isOf = ({ type, isArray }: DeclaredType, category: string): boolean => !isArray && type.category === category;

const builtInName = ({ type }: DeclaredType): string => (type.schema === "pg_catalog" ? type.name : "");

const UTC = /^((Etc\/)?(UTC|UCT|GMT|Zulu|Universal|Greenwich)?([+-]?0+(:00)?)?|<\+00>-00)$/i;

/** Whether stored values of `source` serve as `target` as they are. Undefined if it can't be told. */
export function keepsBytes(
  source: DeclaredType,
  target: DeclaredType,
  timeZone: string | undefined,
): boolean | undefined {
  if (isSameType(source, target)) return keepsModifiers(source.modifiers, target);
  const [from, to] = [baseOf(source), baseOf(target)];
  if (!from || !to) return undefined;
  if (isConstrained(target) || !keepsModifiers(isSameType(source, to) ? source.modifiers : [], to)) return false;
  if (castBetween(from, to, "explicit") === "relabel") return true;
  if ([from, to].some((each) => each.isArray || !/^timestamp(tz)?$/.test(builtInName(each)))) return false;
  return timeZone === undefined ? undefined : UTC.test(timeZone);
}

const FINEST_PRECISION = 6;
/** The bits of an interval's mask for seconds, minutes, hours, days, months and years. */
const INTERVAL_FIELDS = [12, 11, 10, 3, 1, 2];
const leastField = (mask = -1): number => INTERVAL_FIELDS.findIndex((bit) => mask & (1 << bit));

/** Whether every value within the modifiers `held` is within the target's, by the planner's support functions. */
function keepsModifiers(held: readonly string[], target: DeclaredType): boolean {
  if (target.modifiers.length === 0 || held.join() === target.modifiers.join()) return true;
  if (target.isArray) return false;
  const [oldFirst, oldSecond] = held.map(Number);
  const [first = 0, second] = target.modifiers.map(Number);
  const name = builtInName(target);
  if (name === "varchar" || name === "varbit") return first >= (oldFirst ?? Infinity);
  if (name === "numeric") return first >= (oldFirst ?? Infinity) && second === oldSecond;
  if (/^time(stamp)?(tz)?$/.test(name)) return first >= (oldFirst ?? FINEST_PRECISION);
  if (name !== "interval" || leastField(first) > leastField(oldFirst)) return false;
  return leastField(oldFirst) > 0 || (second ?? FINEST_PRECISION) >= (oldSecond ?? FINEST_PRECISION);
}

const ROUNDS =
  /^((numeric|float[48]) int[248]|(numeric|float8|int8) float4|(numeric|int8) float8|timestamp(tz)? (date|time|timetz))$/;

/** Whether the cast rounds or cuts values, where most casts would fail. */
export function losesDetail(source: DeclaredType, target: DeclaredType, context: CastContext): boolean {
  const [from, to] = [baseOf(source), baseOf(target)];
  if (!from || !to) return false;
  const [old, name] = [builtInName(from), builtInName(to)];
  const [was, now] = [from.modifiers.map(Number), to.modifiers.map(Number)];
  if (old === "numeric" && was[1] === 0 && name.startsWith("int")) return false;
  if (ROUNDS.test(`${old} ${name}`)) return true;
  if (name === "numeric") return /^(numeric|float)/.test(old) && (now[1] ?? Infinity) < (was[1] ?? Infinity);
  if (name.startsWith("time"))
    return old.startsWith("time") && (now[0] ?? FINEST_PRECISION) < (was[0] ?? FINEST_PRECISION);
  const isCut = context === "explicit" && /^(varchar|bpchar)$/.test(name) && from.type.category === "S";
  return isCut && (now[0] ?? Infinity) < (was[0] ?? Infinity);
}

/** These have no operator classes of their own. */
const INDEXED_AS: Readonly<Record<string, string>> = { varchar: "text", cidr: "inet" };

export function sharesOperatorClass(source: DeclaredType | undefined, target: DeclaredType | undefined): boolean {
  const [from, to] = [baseOf(source), baseOf(target)];
  const classOf = (each: DeclaredType): string => INDEXED_AS[builtInName(each)] ?? builtInName(each);
  return isSameType(from, to) || (!!from && !!to && classOf(from) !== "" && classOf(from) === classOf(to));
}

/** Its operator classes take any array, enum, range or row. */
export function isPolymorphic(declared: DeclaredType | undefined): boolean {
  const base = baseOf(declared);
  return base !== undefined && (base.isArray || /[ERC]/.test(base.type.category));
}
