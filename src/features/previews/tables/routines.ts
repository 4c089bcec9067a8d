// What the result of a function or a view may depend on. It is judged by names and words, so it errs towards more. Where
// it misses something, a value is pinned and then rechecked, and the apply refuses.

import { catalogQuery } from "../../../catalog/query.ts";
import { type Reply, rowsOf, type Statement, type TransactionScope } from "../../../db/statement.ts";
import { groupedBy } from "../grouped.ts";
import routinesSql from "./routines.sql?raw";
import unspeltCallsSql from "./unspelt-calls.sql?raw";

/** `code` is a function that is free to read tables, whether or not its words show that it does. */
export type Dependency = "clock" | "chance" | "session" | "tables" | "writes" | "code";

export const mayReadTables = (dependencies: readonly Dependency[]): boolean =>
  dependencies.includes("tables") || dependencies.includes("code");

interface Definition {
  /** The name that was asked about, from which this one is reached. */
  readonly seed: string;
  readonly isCall: boolean;
  readonly name: string;
  readonly kind: "compiled" | "interpreted" | "relation";
  readonly volatility: "i" | "s" | "v";
  /** Only for a view, SQL and PL/pgSQL. An aggregate's is the calls that it makes. */
  readonly body: string | null;
}

const CLOCK_CALL = /\b(now|(transaction|statement|clock)_timestamp|timeofday|age)"?\s*\(/i;
const CLOCK_KEYWORD = /\b(current_(date|time|timestamp)|localtime|localtimestamp)\b/i;
const CLOCK_INPUT = /(^|')\s*(now|today|tomorrow|yesterday)\b/i;
const SESSION =
  /\b((current_|session_|system_)?user|current_(role|setting|schemas?)|currval|lastval|txid_current|pg_current_xact_id|pg_backend_pid|inet_client_\w+)\b/i;
const WRITE = /\b(nextval|setval|insert|update|delete|merge)\b/i;
const HANDLER = /(?<!\braise\s+)\bexception\b/i;
const DYNAMIC = /\bexecute\b/i;
const EVERYTHING: readonly Dependency[] = ["clock", "chance", "session", "tables", "writes"];

/** The dependencies that SQL shows by PostgreSQL's own names for them. */
export function spelledIn(sql: string): Dependency[] {
  const found: Dependency[] = [];
  if (CLOCK_CALL.test(sql) || CLOCK_KEYWORD.test(sql)) found.push("clock");
  if (SESSION.test(sql)) found.push("session");
  if (WRITE.test(sql)) found.push("writes");
  return found;
}

function dependenciesOf({ name, kind, volatility, body }: Definition): readonly Dependency[] {
  if (body !== null) {
    if (DYNAMIC.test(body)) return EVERYTHING;
    const found = spelledIn(body);
    if (CLOCK_INPUT.test(body)) found.push("clock");
    if (kind === "interpreted" && volatility !== "i") found.push("code");
    return found;
  }
  if (kind === "relation") return ["tables"];
  // One form of timezone() is marked volatile on PostgreSQL 14.
  if (volatility === "i" || name === "timezone") return [];
  if (kind === "interpreted") return volatility === "v" ? EVERYTHING : ["clock", "session", "tables"];
  if (volatility === "s") return ["tables"];
  const spelled = spelledIn(`${name}()`);
  return spelled.length > 0 ? spelled : ["chance"];
}

/** Stands for what any expression may call through a cast or an operator. */
export const UNSPELT = "";

const ROUTINES = routinesSql.replace(":unspelt", () => unspeltCallsSql);

export interface RoutinesLookUp {
  readonly statement: Statement;
  answer(reply: Reply, tx: TransactionScope): Promise<Routines>;
}

/** `tables` are quoted names, of those whose defaults are wanted too. */
export function lookUpRoutines(
  calls: readonly string[],
  relations: readonly string[],
  tables: readonly string[],
): RoutinesLookUp {
  const lists = [calls.filter((name) => name !== UNSPELT), relations, tables].map((names) => [...new Set(names)]);
  const walk = catalogQuery(ROUTINES, lists);
  if (lists.some(({ length }) => length > 0)) return { statement: walk, answer: async (reply) => new Routines(reply) };
  // Planning the walk takes a good part of a small preview, and few databases give it anywhere to start.
  return {
    statement: catalogQuery(`${unspeltCallsSql} limit 1`),
    answer: async ({ rowCount }, tx) => new Routines(rowCount > 0 ? (await tx.send([walk]))[0] : undefined),
  };
}

export class Routines {
  readonly #calls: ReadonlyMap<string, readonly Definition[]>;
  readonly #relations: ReadonlyMap<string, readonly Definition[]>;

  /** From the reply to routines.sql. */
  constructor(reply?: Reply) {
    const all = reply ? rowsOf<Definition>(reply) : [];
    this.#calls = groupedBy(
      all.filter(({ isCall }) => isCall),
      ({ seed }) => seed,
    );
    this.#relations = groupedBy(
      all.filter(({ isCall }) => !isCall),
      ({ seed }) => seed,
    );
  }

  knows(call: string): boolean {
    return this.#calls.has(call);
  }

  ofCall(name: string): Dependency[] {
    const all = (this.#calls.get(name) ?? []).flatMap(dependenciesOf);
    return /^(table|schema|database)_to_xml/.test(name) ? ["tables"] : all;
  }

  ofRelation(name: string): Dependency[] {
    return (this.#relations.get(name) ?? []).flatMap(dependenciesOf);
  }

  /** Tells whether anything that was asked about may read a relation of this name. */
  mayRead(relation: string): boolean {
    const isOpaque = (each: Definition): boolean =>
      dependenciesOf(each).includes("tables") || /_to_xml/.test(each.body ?? "");
    return [...this.#calls.values(), ...this.#relations.values()]
      .flat()
      .some((each) => (each.kind === "relation" ? each.name === relation : isOpaque(each)));
  }

  /** Tells whether anything that was asked about may catch an error. */
  get mayCatch(): boolean {
    return [...this.#calls.values()]
      .flat()
      .some((each) => HANDLER.test(each.body ?? "") || dependenciesOf(each) === EVERYTHING);
  }

  /** Tells whether a function of this name is volatile. With `kind`, only one of that kind counts. */
  isVolatile(call: string, kind?: Definition["kind"]): boolean {
    return (this.#calls.get(call) ?? []).some(
      (each) => each.name === call && each.volatility === "v" && each.kind === (kind ?? each.kind),
    );
  }
}
