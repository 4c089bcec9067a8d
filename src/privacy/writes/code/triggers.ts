// Follows the triggers and rules of a write, or a function that is called. Whatever isn't understood is refused.

import type { Node } from "libpg-query";
import { privacyRefused } from "../../../protocol/privacy-rules.ts";
import { tokensOf } from "../../../sql/lexer.ts";
import { as, kindOf, nodesOf, textOf } from "../../../sql/parser.ts";
import { changedColumns, columnsSpelt, getsKnownValue, givenTo, type TableWrite } from "../probes.ts";
import {
  type DefinedRoutine,
  type DefinedTable,
  type DefinedTrigger,
  hasPseudonyms,
  isAbsentIn,
  levelIn,
  spoken,
} from "../surroundings.ts";
import { compiledSteps } from "./compiled.ts";
import { onlyValue } from "./expressions.ts";
import { scopeWithin, type TracedRows, type TraceFlow } from "./flow.ts";
import { type CodeLibrary, isCompiled } from "./library.ts";
import { type CodeFrame, CodeRunner, type CodeVariable, rowsReturned } from "./runner.ts";
import { COPIES_PRIVATE, type CodeStep, Unfollowable } from "./steps.ts";
import { storeIn } from "./stores.ts";
import {
  CHOSEN_TRACE,
  columnTrace,
  eitherOf,
  fieldIn,
  isAlwaysNull,
  NULL_TRACE,
  rowTrace,
  steered,
  type Trace,
  tableRow,
  withFields,
} from "./trace.ts";
import { noteVerdicts } from "./verdicts.ts";

export interface CodeFindings extends Pick<TraceFlow, "usesPrivate" | "writes" | "keysTested"> {
  /** The code that makes the write a probe, if any does. */
  readonly probedBy?: string;
  /** The columns of NEW that it assigns. */
  readonly sets: readonly string[];
  /** Whether one of those changes depends on a hidden value. */
  readonly setsHidden?: boolean;
  /** A change to the tables that it uses could give a secret away. */
  readonly isFragile?: boolean;
}

/** A trigger or a rule. */
export interface WokenCode {
  readonly label: string;
  readonly body: readonly CodeStep[];
  /** It comes before the row is stored, and can change or skip it. */
  readonly isBefore?: boolean;
  readonly isForRow?: boolean;
  readonly isDeferrable?: boolean;
  /** A rule has none. */
  readonly routine?: DefinedRoutine;
  readonly transitions?: readonly string[];
}

const labelOf = (kind: string, name: string, table: DefinedTable): string =>
  table.privacy.isHidden ? `a ${kind} that it sets off` : `the ${kind} ${name} on ${spoken(table)}`;

const when = (val: Node | undefined, body: readonly CodeStep[], otherwise: CodeStep[] = []): readonly CodeStep[] => {
  const condition: Node = { SelectStmt: { targetList: [{ ResTarget: { val } }] } };
  return val ? [{ kind: "if", branches: [{ condition, body: [...body] }, { body: otherwise }] }] : body;
};

export function triggerCode(
  library: CodeLibrary,
  table: DefinedTable,
  trigger: DefinedTrigger,
  routine: DefinedRoutine,
): WokenCode {
  const {
    whenClause,
    args = [],
    transitionRels = [],
    row,
    timing,
  } = as("CreateTrigStmt", library.parse(trigger.definition)[0]) ?? {};
  const body = isCompiled(routine) ? compiledSteps(library, routine, table, args.map(textOf)) : library.bodyOf(routine);
  const passed = (): CodeStep => ({ kind: "return", query: library.parse("select coalesce(new, old)")[0] as Node });
  return {
    label: labelOf("trigger", trigger.name, table),
    body: whenClause ? when(whenClause, body, [passed()]) : body,
    isBefore: Boolean(row && timing),
    isForRow: row,
    isDeferrable: trigger.isDeferrable,
    routine,
    transitions: transitionRels.map((each) => as("TriggerTransition", each)?.name as string),
  };
}

export function ruleCode(library: CodeLibrary, table: DefinedTable, name: string, definition: string): WokenCode {
  const { whereClause, actions = [], instead, event } = as("RuleStmt", library.parse(definition)[0]) ?? {};
  const givesRows = (action: Node): boolean =>
    !!as("SelectStmt", action) || [...nodesOf(action)].some((each) => "returningClause" in each);
  // An action that takes the place of a write of its own kind gives that its row count.
  const givesCount = (action: Node): boolean => !!instead && `CMD_${kindOf(action)}`.toUpperCase() === `${event}STMT`;
  const counted = when({ ColumnRef: { fields: [{ String: { sval: "found" } }] } }, [{ kind: "raise" }]);
  const body = actions.flatMap((query): CodeStep[] => [
    { kind: givesRows(query) ? "show" : "query", query },
    ...(givesCount(query) ? counted : []),
  ]);
  // Taking the write's place changes its outcome, as an error would.
  return {
    label: labelOf("rule", name, table),
    body: when(whereClause, instead ? [...body, { kind: "raise" }] : body),
    isForRow: true,
  };
}

function followed<T>(label: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof Unfollowable)) throw error;
    const hint =
      error.message === COPIES_PRIVATE
        ? "Ask the operator for a rule that hides the table or the column that it writes."
        : "The write needs a connection without privacy rules.";
    throw privacyRefused(`${label} ${error.message}`, hint);
  }
}

/** For a function that the caller's statement calls, or that a table's definition does. */
export async function followCall(
  library: CodeLibrary,
  routine: DefinedRoutine,
  given = CHOSEN_TRACE,
): Promise<CodeFindings> {
  await library.load([library.bodyOf(routine)]);
  const runner = new CodeRunner(library);
  const label = `the function ${routine.name}()`;
  followed(label, () => runner.settle(() => runner.call(routine, [given], false)));
  return { ...runner, probedBy: runner.isProbe ? label : undefined, sets: [] };
}

/** Whether the caller could tell that a function has run, as it does for a row that may not be there. */
export async function showsItsCall(library: CodeLibrary, routine: DefinedRoutine): Promise<boolean> {
  await library.load([library.bodyOf(routine)]);
  const runner = new CodeRunner(library);
  try {
    runner.settle(() => runner.under(true, () => runner.call(routine, [CHOSEN_TRACE], false)));
  } catch (error) {
    if (error instanceof Unfollowable) return true;
    throw error;
  }
  return runner.isProbe || runner.branches.mayShow(library.surroundings, false);
}

/** The triggers share NEW, so what one sets the others see. */
export async function followWoken(
  library: CodeLibrary,
  write: TableWrite,
  all: readonly WokenCode[],
): Promise<CodeFindings> {
  await library.load(
    all.map(({ body }) => body),
    [write.table],
  );
  const runner = new CodeRunner(library, write);
  const row = new WrittenRow(
    runner,
    write,
    all.some(({ isBefore }) => isBefore),
  );
  const frames = all.map((code) => row.frameFor(code));
  let probedBy: string | undefined;
  let branchesIn: string | undefined;
  const runAll = (): void => {
    for (const [at, { label, body, routine }] of all.entries()) {
      // That a hidden table's trigger runs at all tells that there was a row.
      followed(label, () =>
        runner.under(write.table.privacy.isHidden, () =>
          runner.run(body, frames[at] as CodeFrame, routine !== undefined),
        ),
      );
      if (runner.isProbe) probedBy ??= label;
      if (runner.branches.exist || runner.branches.sequences.size > 0) branchesIn ??= label;
    }
  };
  followed(all[0]?.label ?? "", () => runner.settle(runAll));
  const isDeferred = all.some(({ isDeferrable }) => isDeferrable);
  if (!probedBy && (await runner.branches.mayShow(library.surroundings, isDeferred))) probedBy = branchesIn;
  const isFragile = runner.branches.exist || (isDeferred && runner.usesPrivate);
  return { ...runner, probedBy, sets: [...row.sets], setsHidden: row.setsHidden, isFragile };
}

/** `lower(old.email)` is `old.email`, if the table has `CHECK (email = lower(email))`. */
function checkedOrigin({ conditions, hasChildren }: DefinedTable, origin: string): string {
  const [, calls = "", column] = /^((?:(?:lower|upper|btrim)\()+)old\.(\w+)\)+$/.exec(origin) ?? [];
  const bare = (text: string): string => text.replaceAll("TRIM(BOTH FROM ", "btrim(").replace(/::text|[()]/g, "");
  const rule = bare(`${calls}${column}`);
  const isChecked = conditions.some(
    ({ kind, expression }) =>
      kind === "check" && [`${column} = ${rule}`, `${rule} = ${column}`].includes(bare(expression)),
  );
  return column && isChecked && !hasChildren ? `old.${column}` : origin;
}

class WrittenRow {
  readonly sets = new Set<string>();
  setsHidden = false;
  readonly #old: Trace;
  readonly #new: CodeVariable;

  constructor(
    readonly runner: CodeRunner,
    readonly write: TableWrite,
    hasEarlyTrigger: boolean,
  ) {
    const { table, operation } = write;
    const rowOf = (traceOf: (name: string) => Trace): Trace =>
      rowTrace(table.columns.map(({ name }) => ({ name, trace: traceOf(name) })));
    const stored = (name: string): Trace => ({ ...columnTrace(table, name), origin: `old.${name}` });
    const changed = changedColumns(write);
    this.#old = operation === "update" || operation === "delete" ? rowOf(stored) : NULL_TRACE;
    const offered = (name: string): Trace => {
      const trace = changed.includes(name) ? this.#given(name) : stored(name);
      // A trigger that comes before the row is stored sees null in a generated column.
      const isUnset = hasEarlyTrigger && table.columns.some((each) => each.name === name && each.isGenerated);
      return isUnset ? eitherOf([trace, NULL_TRACE]) : trace;
    };
    const trace = operation === "update" || operation === "insert" ? rowOf(offered) : NULL_TRACE;
    this.#new = { trace, store: (value, field) => this.#store(value, field) };
  }

  frameFor({ isBefore, isForRow, routine, transitions = [] }: WokenCode): CodeFrame {
    const { table, operation } = this.write;
    const variables = new Map<string, CodeVariable>([
      ["new", !isForRow ? {} : isBefore || !routine ? this.#new : this.#storedNew()],
      ["old", { trace: isForRow ? this.#old : NULL_TRACE, table }],
      ["tg_op", { trace: { possible: [operation.toUpperCase()], origin: "tg_op", type: "text" } }],
    ]);
    for (const each of ["name", "when", "level", "nargs", "argv"])
      variables.set(`tg_${each}`, { trace: { mayBeNull: each === "argv" } });
    // Which partition a row is in may follow from a private value.
    for (const each of ["relid", "relname", "table_name", "table_schema"])
      variables.set(`tg_${each}`, { trace: steered({}, isForRow && table.privacy.hazards.has("partitions")) });
    const scope = scopeWithin();
    const rows = {
      row: tableRow(table),
      isSecret: table.privacy.isHidden,
      isShuffled: table.privacy.hazards.has("order"),
    };
    for (const each of transitions) scope.withItems.set(each, rows);
    const returned = (query: Node, given: TracedRows): void =>
      void (isBefore && this.#returned(query, given, variables));
    return { variables, labels: new Set([routine?.name ?? ""]), scope, returned, isTrigger: true, routine };
  }

  /** NEW, once NOT NULL has been checked. */
  #storedNew(): CodeVariable {
    const [offered, { columns }] = [this.#new, this.write.table];
    const checked = (trace: Trace, at: number): Trace =>
      columns[at]?.isNullable || trace.possible ? trace : { ...trace, mayBeNull: false };
    return {
      store: offered.store,
      get trace() {
        return offered.trace && { ...offered.trace, fields: withFields(offered.trace, checked) };
      },
    };
  }

  /** The caller knows what it gave a masked column, and that one without a default is null. */
  #given(name: string): Trace {
    const { write } = this;
    const { expression, isIdentity, isGenerated } = write.table.columns.find((column) => column.name === name) ?? {};
    const stored = columnTrace(write.table, name);
    const column = { ...stored, mayBeNull: true, origin: `new.${name}` };
    const source = write.isOwn && !isGenerated ? givenTo(write, name) : undefined;
    const isEmpty =
      source === "null" || (source === "default" && !expression && !isIdentity && write.table.kind !== "v");
    if (isEmpty && !write.table.hasChildren) return NULL_TRACE;
    if (source === "same") return { ...stored, origin: `old.${name}` };
    const isKnown = source !== undefined && source !== "either" && hasPseudonyms(levelIn(write.table, name));
    return isKnown ? { ...column, isSecret: false } : column;
  }

  #returned(query: Node, rows: TracedRows, variables: CodeFrame["variables"]): void {
    const named = rowsReturned(query)?.map((name) => variables.get(name)?.trace as Trace);
    const value = named ? (named.find((each) => !isAlwaysNull(each)) ?? NULL_TRACE) : onlyValue(this.runner, rows);
    if (!named || value !== this.#new.trace || isAlwaysNull(value)) this.#store(value);
  }

  #store(value: Trace, field?: string): void {
    const { runner, write } = this;
    const { table } = write;
    const row = this.#new.trace as Trace;
    // Null in place of the row skips it.
    if (field === undefined && value.mayBeNull && !table.privacy.isHidden)
      runner.mayFail([{ isSecret: value.isNullSecret, isChosen: true }]);
    if (!row.fields || (field === undefined && isAlwaysNull(value))) return;
    const stored = new Map<string, Trace>();
    for (const [at, { name, trace }] of row.fields.entries()) {
      const part = field === undefined ? (fieldIn(value, at) ?? NULL_TRACE) : name === field ? value : undefined;
      const isSame =
        part?.origin !== undefined && [part.origin, checkedOrigin(table, part.origin)].includes(trace.origin ?? "");
      if (!part || isSame || (isAlwaysNull(part) && isAlwaysNull(trace))) continue;
      const isSupplied = write.isOwn === true && getsKnownValue(write, name) && givenTo(write, name) !== "either";
      stored.set(
        name,
        steered(storeIn(runner, table, name, part, isSupplied), runner.isSteered && !table.privacy.isHidden),
      );
      this.sets.add(name);
      this.setsHidden ||= isAbsentIn(table, name) && (runner.isSteered || !part.isFresh);
    }
    noteVerdicts(runner, table, stored, (name) => stored.get(name) ?? (fieldIn(row, name) as Trace));
    const follows = (name: string): boolean =>
      table.columns.some(
        (each) =>
          each.name === name &&
          each.isGenerated &&
          columnsSpelt(table, tokensOf(each.expression ?? "")).some((one) => stored.has(one)),
      );
    const fields = row.fields.map(({ name, trace }) => ({
      name,
      trace: stored.get(name) ?? (follows(name) ? columnTrace(table, name) : trace),
    }));
    runner.widen(this.#new, rowTrace(fields));
  }
}
