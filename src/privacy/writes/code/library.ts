// The tables and functions that some code names, and theirs in turn, read from the catalog before the code is followed.

import type { Node, RangeVar, TypeName } from "libpg-query";
import { SqlError } from "../../../protocol/errors.ts";
import { tokensOf } from "../../../sql/lexer.ts";
import { as, nodesOf, type Parser, textOf } from "../../../sql/parser.ts";
import { onlyComputes } from "../../routines.ts";
import { castsTo, type DefinedRoutine, type DefinedTable, type Surroundings } from "../surroundings.ts";
import { plpgsqlSteps } from "./plpgsql.ts";
import { type CodeStep, NOT_UNDERSTOOD, Unfollowable } from "./steps.ts";

/** It has no body to follow, or one that is known to compute on its arguments alone. */
export const isCompiled = ({ language, extension, isBuiltIn, name }: DefinedRoutine): boolean =>
  isBuiltIn || language === "c" || language === "internal" || onlyComputes(extension, name);

/** With its modifier, as `DefinedColumn.fullType` has it. */
export function typeNameOf({ names = [], typmods = [], arrayBounds }: TypeName): string {
  const name = textOf(names.at(-1)) as string;
  return `${arrayBounds ? "_" : ""}${name}${typmods.length > 0 ? `(${typmods.map(textOf)})` : ""}`;
}

/** The sequence that a call's first argument names, if that is a literal. */
export const sequenceIn = (args: readonly Node[] = []): string | undefined =>
  tokensOf(textOf(args[0]) ?? "").at(-1)?.text;

/** `$1` and so on. In SQL only the inputs are numbered. */
export const numberedParameters = ({ parameters, language }: DefinedRoutine): DefinedRoutine["parameters"] =>
  parameters.filter(({ mode }) => language !== "sql" || !/[ot]/.test(mode));

/** Each reading of the catalog makes new routines, so no body outlives the source that it was parsed from. */
const bodies = new WeakMap<DefinedRoutine, CodeStep[]>();

export class CodeLibrary {
  readonly #tables = new Set<DefinedTable>();
  readonly #routines = new Set<DefinedRoutine>();
  readonly #typeNames = new Set<string>();
  readonly #queries = new Map<DefinedTable, Node>();

  constructor(
    readonly surroundings: Surroundings,
    readonly parser: Parser,
  ) {}

  /** In every schema, since a function's search path may be any. */
  tablesNamed({ schemaname, relname }: RangeVar): DefinedTable[] {
    return [...this.#tables].filter(({ schema, name }) => name === relname && schema === (schemaname ?? schema));
  }

  /** Those that the code spells, whether or not there is such a type. */
  get typeNames(): string[] {
    return [...this.#typeNames];
  }

  get tables(): DefinedTable[] {
    return [...this.#tables];
  }

  /** Those that a call or an operator of this name may run. A cast or a domain is `::type`. */
  routinesNamed(name: string): DefinedRoutine[] {
    return [...this.#routines].filter(({ calledAs }) => calledAs === name);
  }

  queryOf(view: DefinedTable): Node | undefined {
    return this.#queries.get(view);
  }

  bodyOf(routine: DefinedRoutine): CodeStep[] {
    const body = bodies.get(routine) ?? this.#read(routine);
    bodies.set(routine, body);
    return body;
  }

  parse(sql: string): Node[] {
    return this.parser.parse(sql).map(({ stmt }) => stmt as Node);
  }

  /** `trees` are steps, or SQL's own. `written` is a table that they may set columns of without naming it. */
  async load(trees: readonly object[], written: readonly DefinedTable[] = []): Promise<void> {
    const names = namesIn(trees);
    for (const name of names.routines) if (name.startsWith("::")) this.#typeNames.add(name.slice(2));
    const tables = (await this.surroundings.tablesNamed(names.tables)).filter((each) => !this.#tables.has(each));
    const casts = [...tables, ...written].flatMap(castsTo);
    const routines = (await this.surroundings.routines([], [...names.routines, ...casts])).filter(
      (each) => !this.#routines.has(each),
    );
    for (const table of tables) {
      this.#tables.add(table);
      if (table.query) this.#queries.set(table, this.parse(table.query)[0] as Node);
    }
    for (const routine of routines) this.#routines.add(routine);
    const next = [
      ...tables.flatMap((table) => this.queryOf(table) ?? []),
      ...routines.filter((each) => !isCompiled(each)).map((each) => this.bodyOf(each)),
    ];
    if (next.length > 0) await this.load(next);
  }

  #read(routine: DefinedRoutine): CodeStep[] {
    const { language, source, isStandard, defaults } = routine;
    try {
      // The defaults are those of the last inputs.
      const inputs = numberedParameters(routine).flatMap(({ mode }, at) => (/[ot]/.test(mode) ? [] : at + 1));
      const values = as("SelectStmt", this.parse(`select ${defaults ?? ""}`)[0])?.targetList ?? [];
      const filled = values.map(
        (value, at): CodeStep => ({
          kind: "assign",
          target: { ParamRef: { number: inputs.at(at - values.length) } },
          query: { SelectStmt: { targetList: [value] } },
        }),
      );
      if (language === "plpgsql") return [...filled, ...plpgsqlSteps(source, this.parser)];
      if (language !== "sql") throw new Unfollowable(`is written in ${language}, which can't be followed`);
      const statements = isStandard ? this.#standardBody(source) : this.parse(source);
      const last = statements.length - 1;
      return [...filled, ...statements.map((query, at): CodeStep => ({ kind: at < last ? "query" : "return", query }))];
    } catch (error) {
      if (!(error instanceof Unfollowable || error instanceof SqlError)) throw error;
      return [{ kind: "unfollowable", why: error instanceof SqlError ? NOT_UNDERSTOOD : error.message }];
    }
  }

  #standardBody(source: string): Node[] {
    const body = as("CreateFunctionStmt", this.parse(`create function f() ${source}`)[0])?.sql_body;
    const statements = as("List", body) ? (as("List", as("List", body)?.items?.[0])?.items ?? []) : [body as Node];
    return statements.map((each) => {
      const val = as("ReturnStmt", each)?.returnval;
      return val ? { SelectStmt: { targetList: [{ ResTarget: { val } }] } } : each;
    });
  }
}

function namesIn(trees: readonly object[]): { tables: string[]; routines: string[] } {
  const [tables, routines] = [new Set<string | undefined>(), new Set<string | undefined>()];
  for (const node of nodesOf(trees)) {
    const { relname, funcname, args, names, copies, kind } = node as RangeVar &
      TypeName & { funcname?: Node[]; args?: Node[]; copies?: string[]; kind?: string };
    const called = textOf((funcname ?? as("A_Expr", node)?.name ?? as("SubLink", node)?.operName)?.at(-1));
    tables.add(relname).add(copies?.at(-2));
    routines.add(called);
    if (/^(next|curr|set)val$/.test(called ?? "")) tables.add(sequenceIn(args));
    const type = kind === "declare" ? (node as { type?: TypeName }).type : undefined;
    if (type?.names?.length === 1 || (type && textOf(type.names?.[0]) !== "pg_catalog")) tables.add(typeNameOf(type));
    if (names) routines.add(`::${textOf(names.at(-1))}`);
  }
  const known = (names: Set<string | undefined>): string[] => [...names].filter((name) => name !== undefined);
  return { tables: known(tables).filter((name) => !/^(text|record|jsonb?)$/.test(name)), routines: known(routines) };
}
