// All that a write sets in motion: its constraints, foreign keys, triggers and rules, and theirs in turn.

import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { tokensOf } from "../../sql/lexer.ts";
import { loadParser } from "../../sql/parser.ts";
import type { Hazard } from "../relation.ts";
import type { HiddenCascade } from "../veil.ts";
import { CodeLibrary, isCompiled } from "./code/library.ts";
import { SECRET_TRACE } from "./code/trace.ts";
import { type CodeFindings, followCall, followWoken, showsItsCall } from "./code/triggers.ts";
import { IMPLICIT_CASTS, TRIGGER_BITS, wokenBy } from "./code/woken.ts";
import {
  changedColumns,
  getsKnownValue,
  givenAll,
  mayRefuse,
  probedByRestoring,
  probedConstraint,
  probesGeneratedColumn,
  suppliedColumns,
  suppliedLookups,
  type TableWrite,
} from "./probes.ts";
import {
  type DefinedTable,
  hasPseudonyms,
  isAbsentIn,
  type KeyLink,
  levelIn,
  type RowOperation,
  type Surroundings,
  spoken,
} from "./surroundings.ts";
import { namesCalled, namesUsed } from "./tokens.ts";
import { writesBehind } from "./views.ts";

const KEY_ACTIONS: Readonly<Record<string, HiddenCascade["action"]>> = {
  c: "cascade",
  n: "set null",
  d: "set default",
};

export class Footprint {
  /** Why the write would test a guess at a private value, if it would. */
  probeBecause: string | undefined;
  /** Why it would, even if its values were ones that the table once held, as an undo's are. */
  storedProbesBecause: string | undefined;
  /** The masked and lookup columns to which the caller gives a value. */
  readonly supplied = new Set<string>();
  /** The tables that the caller's statements name. */
  readonly ownTables = new Set<string>();
  /** A trigger, a rule or a function handles private values, which its errors and notices may then hold. */
  codeSeesPrivate = false;
  /** A trigger or a rule may run for hidden rows, or write something hidden. */
  wakesHiddenCode = false;
  /** A trigger or a rule may update a hidden column of a row that can be read. Nothing may tell whether it changed. */
  setsHiddenColumns = false;
  /** Every write that it may lead to. */
  readonly reached: (TableWrite & { readonly isByCode?: boolean })[] = [];
  /** The writes to hidden tables whose number of rows depends on something private. */
  readonly hiddenCascades: HiddenCascade[] = [];
  /** Those of the tables that its statements read. */
  readonly hazards = new Set<Hazard>();
  readonly #followed = new Set<string>();
  readonly #called = new Set<number>();
  #code: CodeLibrary | undefined;

  /** What only an added rule covers can be read by the next call, so the write is judged without those rules too. */
  readonly #lasting?: Footprint;

  constructor(readonly surroundings: Surroundings) {
    this.#lasting = surroundings.lasting && new Footprint(surroundings.lasting);
  }

  /** An index would give some table's rows in the order of private values. */
  get shunsIndexScans(): boolean {
    return [this, ...this.surroundings.relations].some(({ hazards }) => hazards.has("indexScan"));
  }

  /** A write that the caller's statement names. Throws if it can't be made at all. */
  async addOwn(write: TableWrite): Promise<void> {
    await this.#addOwn(write);
    await this.#withoutAddedRules(async (lasting) => lasting.addOwn(await lasting.#seenHere(write)));
  }

  /** A write of a record's values, which the caller has no say in. */
  async addStored(table: DefinedTable, operation: RowOperation, columns: readonly string[]): Promise<void> {
    const write = { table, operation, given: givenAll(columns) };
    await this.#add(write);
    if (operation === "update") this.storedProbesBecause ??= probedByRestoring(table, columns);
    await this.#withoutAddedRules(async (lasting) =>
      lasting.addStored((await lasting.#seenHere(write)).table, operation, columns),
    );
  }

  /** Functions that the caller's statement calls, or attaches to a table. They may use nothing private. */
  async addCalls(oids: readonly number[], names: readonly string[] = []): Promise<void> {
    await this.#addCalls(oids, names);
    await this.#withoutAddedRules((lasting) => lasting.addCalls(oids, names));
  }

  async #withoutAddedRules(work: (lasting: Footprint) => Promise<void>): Promise<void> {
    if (!this.#lasting) return;
    await work(this.#lasting);
    this.probeBecause ??= this.#lasting.probeBecause;
    this.storedProbesBecause ??= this.#lasting.storedProbesBecause;
  }

  async #seenHere(write: TableWrite): Promise<TableWrite> {
    const [table] = await this.surroundings.tables([write.table.oid]);
    return { ...write, table: table as DefinedTable };
  }

  async #addOwn(write: TableWrite): Promise<void> {
    const { table } = write;
    this.ownTables.add(table.reportedAs);
    // A lookup column would give the pseudonym of any guess, to compare with the masked ones.
    const names = table.columns.map(({ name }) => name);
    const fillsLookup = suppliedColumns(write, names).some((name) => levelIn(table, name) === "lookup");
    const guessed = suppliedColumns(write, fillsLookup ? await this.surroundings.comparableLookups(table) : []);
    for (const name of [...guessed, ...suppliedLookups(write)]) this.supplied.add(name);
    if (guessed[0])
      this.probeBecause ??= `a value for the masked column ${spoken(table)}.${guessed[0]} would test a guess`;
    if (probesGeneratedColumn(write)) {
      throw privacyRefused(`a generated column of ${spoken(table)} would combine this value with a private one`);
    }
    await this.#add(write);
    if (!this.#passesThrough(write)) return;
    for (const behind of await writesBehind(write, this.surroundings)) await this.#addOwn(behind);
  }

  async #add(write: TableWrite, isByCode = false): Promise<void> {
    const { table, operation, given } = write;
    const id = JSON.stringify([table.oid, operation, [...given], write.isOwn, isByCode]);
    if (this.#followed.has(id)) return;
    this.#followed.add(id);
    this.reached.push({ ...write, isByCode });
    this.codeSeesPrivate ||= table.privacy.hazards.has("errors");
    this.wakesHiddenCode ||= table.privacy.isHidden && table.triggers.length + table.rules.length > 0;
    if (operation === "insert" || operation === "update") await this.#newRows(write, isByCode);
    if (operation !== "insert") await this.#referringRows(write);
    await this.#triggers(write, true);
    await this.#movedRows(write);
  }

  /** A row that moves to another partition is deleted and inserted. */
  async #movedRows(write: TableWrite): Promise<void> {
    const { table, operation, given } = write;
    const isMoving = (expression: string): boolean => namesUsed(tokensOf(expression)).some((name) => given.has(name));
    if (
      operation === "update" &&
      table.conditions.some(({ kind, expression }) => kind === "partition" && isMoving(expression))
    ) {
      for (const each of ["delete", "insert"] as const)
        await this.#triggers({ ...write, operation: each, isOwn: false }, false);
    }
  }

  async #addCalls(oids: readonly number[], names: readonly string[] = []): Promise<void> {
    for (const routine of await this.surroundings.routines(oids, names)) {
      if (isCompiled(routine) || this.#called.has(routine.oid)) continue;
      this.#called.add(routine.oid);
      const findings = await followCall(await this.#library(), routine);
      if (findings.usesPrivate) throw privacyRefused(`the function ${routine.name}() uses private data`);
      await this.#addFindings(findings);
    }
  }

  /** It is to a view, and no trigger takes its place. */
  #passesThrough({ table, operation }: TableWrite): boolean {
    const bits = TRIGGER_BITS.instead | TRIGGER_BITS[operation];
    return table.kind === "v" && !table.triggers.some(({ events }) => (events & bits) === bits);
  }

  async #newRows(write: TableWrite, isByCode: boolean): Promise<void> {
    const { table } = write;
    const before = this.reached.length;
    await this.#addCalls(table.routines);
    // A constraint's or an index's function may be given private values, and runs once for each hidden row.
    const routines = table.privacy.isPrivate ? await this.surroundings.routines(table.routines) : [];
    const ofDefaults = table.columns.flatMap(({ expression, isGenerated }) =>
      isGenerated ? [] : namesCalled(tokensOf(expression ?? "")),
    );
    for (const routine of routines.filter((each) => !isCompiled(each))) {
      this.codeSeesPrivate = true;
      // This throws if it could keep its arguments.
      if (!ofDefaults.includes(routine.name)) await followCall(await this.#library(), routine, SECRET_TRACE);
    }
    if (table.privacy.isHidden && this.reached.length > before)
      this.#storedProbe("a function would run for private rows");
    if (table.privacy.isHidden) return;
    const probed = probedConstraint(write);
    if (probed && isByCode) this.#storedProbe(probed);
    this.probeBecause ??= probed;
    await this.#foreignKeys(write);
  }

  async #foreignKeys(write: TableWrite): Promise<void> {
    const { table } = write;
    const keys = table.keys.filter(
      ({ isOwn, childColumns }) => isOwn && childColumns.some((name) => getsKnownValue(write, name)),
    );
    await this.surroundings.tables(keys.map(({ parent }) => parent));
    for (const key of keys) {
      if (await this.#isPrivateLink(key))
        this.#storedProbe(`a foreign key of ${spoken(table)} would test a guess at a private value`);
    }
  }

  async #referringRows(write: TableWrite): Promise<void> {
    const { table, operation } = write;
    const changed = changedColumns(write);
    const keys = table.keys.filter(
      ({ isReferenced, parentColumns }) =>
        isReferenced && (operation !== "update" || parentColumns.some((name) => changed.includes(name))),
    );
    const children = await this.surroundings.tables(keys.map(({ child }) => child));
    for (const [at, key] of keys.entries()) {
      const child = children[at] as DefinedTable;
      const action = operation === "update" ? key.onUpdate : key.onDelete;
      // No value decides what a TRUNCATE reaches.
      if (operation === "truncate") {
        await this.#add({ table: child, operation, given: new Map() });
        continue;
      }
      const isBlocking = action === "a" || action === "r";
      const isDeleted = operation === "delete" && action === "c";
      const mayFail = isBlocking || (!isDeleted && mayRefuse(child, key.childColumns, action));
      if ((mayFail || !child.privacy.isHidden) && (await this.#isPrivateLink(key)))
        this.#storedProbe(`what happens to the rows of ${spoken(table)} depends on private rows that refer to them`);
      if (isBlocking) continue;
      const given = givenAll(isDeleted ? [] : key.childColumns, action === "n" ? "null" : "value");
      const reached = { table: child, operation: isDeleted ? "delete" : "update", given } as const;
      if (child.privacy.isHidden) {
        const named = KEY_ACTIONS[action] as HiddenCascade["action"];
        await this.#addHiddenRows(child, named, reached.operation);
      }
      await this.#add(reached);
    }
  }

  /** Whether there are any is private, and so is whether the functions in their defaults and constraints run. */
  async #addHiddenRows(
    table: DefinedTable,
    action: HiddenCascade["action"],
    operation: HiddenCascade["operation"],
  ): Promise<void> {
    this.hiddenCascades.push({ table: table.reportedAs, action, operation });
    for (const routine of operation === "delete" ? [] : await this.surroundings.routines(table.routines)) {
      if (!isCompiled(routine) && (await showsItsCall(await this.#library(), routine)))
        this.#storedProbe("a function would run for private rows");
    }
  }

  /** A read can't tell which rows it ties together. */
  async #isPrivateLink(key: KeyLink): Promise<boolean> {
    const [child, parent] = (await this.surroundings.tables([key.child, key.parent])) as [DefinedTable, DefinedTable];
    return key.childColumns.some((name, at) => {
      const levels = [levelIn(child, name), levelIn(parent, key.parentColumns[at] as string)];
      return !(levels.every((level) => level === "clear") || levels.every(hasPseudonyms));
    });
  }

  async #triggers(write: TableWrite, withRules: boolean): Promise<void> {
    const library = await this.#library();
    for (const [table, woken] of await wokenBy(library, write, withRules)) {
      await this.#addCalls([], [IMPLICIT_CASTS]);
      await this.#addFindings(await followWoken(library, { ...write, table }, woken), write);
    }
  }

  async #library(): Promise<CodeLibrary> {
    this.#code ??= new CodeLibrary(this.surroundings, await loadParser());
    return this.#code;
  }

  /** `cause` is the write that woke the code. */
  async #addFindings(
    { probedBy, usesPrivate, writes, keysTested, sets, setsHidden }: CodeFindings,
    cause?: TableWrite,
  ): Promise<void> {
    if (probedBy) this.#storedProbe(`${probedBy} acts on a private value`);
    this.codeSeesPrivate ||= usesPrivate;
    for (const { parent, parentColumns } of keysTested) {
      const [table] = (await this.surroundings.tables([parent])) as [DefinedTable];
      if (parentColumns.some((name) => levelIn(table, name) !== "clear"))
        this.#storedProbe("a trigger's write would test a private key");
    }
    if (cause && sets.length > 0) {
      const { table } = cause;
      this.wakesHiddenCode ||= sets.some((name) => levelIn(table, name) === "hidden");
      this.setsHiddenColumns ||= setsHidden === true && cause.operation === "update";
      const write = { table, operation: cause.operation, given: givenAll(sets) };
      await this.#foreignKeys({ ...write, operation: "update" });
      if (cause.operation === "update") await this.#referringRows(write);
      await this.#movedRows(write);
    }
    for (const { table, operation, columns, isSteered } of writes.values()) {
      const write = { table, operation, given: givenAll(columns) };
      const updatesHidden = operation === "update" && columns.some((name) => isAbsentIn(table, name));
      this.setsHiddenColumns ||= updatesHidden;
      this.wakesHiddenCode ||= table.privacy.isHidden || updatesHidden;
      if (isSteered) await this.#addHiddenRows(table, "trigger", operation === "truncate" ? "delete" : operation);
      if (!table.privacy.isHidden && cause?.table.privacy.hazards.has("order"))
        this.#storedProbe(`a trigger on ${spoken(cause.table)} would write in the order of private values`);
      const [defaulted] = suppliedColumns({ ...write, given: givenAll(columns, "null") }, []);
      if (defaulted)
        this.#storedProbe(`the default of the masked column ${spoken(table)}.${defaulted} would test a guess`);
      await this.#add(write, true);
      if (!this.#passesThrough(write)) continue;
      // What is private in a view may be clear in its table.
      if (table.privacy.isPrivate)
        throw privacyRefused("a trigger or a function writes to a view with private columns");
      await this.#addOwn(write);
    }
  }

  #storedProbe(because: string): void {
    this.storedProbesBecause ??= because;
    this.probeBecause ??= because;
  }
}
