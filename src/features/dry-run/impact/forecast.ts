import type { Constraint, Node } from "libpg-query";
import { SqlError } from "../../../protocol/errors.ts";
import { type LockMode, strongestLock } from "../../../sql/locks.ts";
import type { Parser } from "../../../sql/parser.ts";
import type { Work } from "../frames.ts";
import type { Knowledge } from "../pending-changes.ts";
import type { SchemaColumn, SchemaIndex, SchemaObject, SchemaRelation } from "./objects.ts";
import type { SchemaModel } from "./schema.ts";

const WORKS: readonly Work[] = ["instant", "scan", "unknown", "rewrite"];

export const mostWork = (works: readonly (Work | undefined)[]): Work =>
  WORKS.findLast((work) => works.includes(work)) ?? "instant";

/** For a rule whose answer may be "can't tell". */
export const workIf = (condition: boolean | undefined, work: Work): Work =>
  condition === undefined ? "unknown" : condition ? work : "instant";

/** A part of an ALTER TABLE that is slow, and may have a safer form. */
export type SlowPart =
  | {
      readonly constraint: Constraint;
      readonly name: string;
      readonly column?: SchemaColumn;
      readonly nullable: readonly SchemaColumn[];
    }
  | { readonly notNull: SchemaColumn }
  | { readonly backfill: SchemaColumn }
  | { readonly isUnavoidable: true };

const UNAVOIDABLE: SlowPart = { isUnavoidable: true };

/** What the rules go by besides the model. */
interface Circumstances {
  readonly model: SchemaModel;
  readonly knowledge: Knowledge;
  readonly parser: Parser;
  /** Absent if only running the files would tell. */
  readonly timeZone: string | undefined;
  readonly lockTimeout: string | undefined;
  readonly checksBodies: boolean;
  /** A run would have the statement inside a transaction block. */
  readonly isInTransaction: boolean;
}

/** What one statement would do. The rules fill it in as they change the model. */
export class Forecast {
  readonly model: SchemaModel;
  readonly locks = new Map<SchemaRelation | SchemaIndex, LockMode>();
  readonly works = new Map<SchemaRelation, Work>();
  /** The tables that get a new file, whether or not they exist yet. */
  readonly rewritten = new Set<SchemaRelation>();
  /** It may work on tables that can't be named. */
  isOpaque = false;
  /** The data that goes for good. */
  readonly losses: { readonly what: string; readonly tables: readonly SchemaRelation[] }[] = [];
  /** The tables that lose the rows which refer to deleted ones. */
  readonly cascadedDeletes: SchemaRelation[] = [];
  /** Names that running code may use, and that are gone afterwards. A column's is `table.column`. */
  readonly retired: { readonly name: string; readonly what: string }[] = [];
  /** New columns that no existing row would have a value for. */
  readonly required: SchemaColumn[] = [];
  /** By the place of their command in an ALTER TABLE. */
  readonly slowParts = new Map<number, SlowPart[]>();
  command = 0;
  fault: SqlError | undefined;
  readonly #postponed: (() => void)[] = [];

  constructor(
    readonly statement: Node,
    readonly sql: string,
    readonly circumstances: Circumstances,
  ) {
    this.model = circumstances.model;
  }

  get major(): number {
    return this.model.server.major;
  }

  /** No code that the dry run can't follow may have changed these. */
  isSureOf(...objects: readonly SchemaObject[]): boolean {
    const { suspects, untracked } = this.circumstances.knowledge.pending;
    if (this.model.isStale || untracked.has("anything")) return false;
    return objects.every((object) => {
      const holder = object.table ?? object;
      return (
        !this.model.doubted.has(holder) &&
        !suspects.has(holder.name) &&
        !(object.kind === "index" && suspects.has(object.name))
      );
    });
  }

  /** The statement is about something that the model lacks. */
  giveUp(): void {
    this.isOpaque = true;
  }

  /** For the part of a command that PostgreSQL does in a later pass. */
  later(step: () => void): void {
    const { command } = this;
    this.#postponed.push(() => {
      this.command = command;
      step();
    });
  }

  catchUp(): void {
    for (const step of this.#postponed.splice(0)) step();
  }

  lock(relations: Iterable<SchemaRelation | SchemaIndex | undefined>, mode: LockMode): void {
    for (const each of relations)
      if (each) this.locks.set(each, strongestLock([this.locks.get(each), mode]) as LockMode);
  }

  work(tables: readonly SchemaRelation[], work: Work, part: SlowPart = UNAVOIDABLE): void {
    if (work === "rewrite") for (const table of tables) if (table.hasStorage) this.rewritten.add(table);
    const stored = tables.filter(({ hasStorage, isNew }) => hasStorage && !isNew);
    for (const table of stored) this.works.set(table, mostWork([this.works.get(table), work]));
    if (work === "instant" || stored.length === 0) return;
    const parts = this.slowParts.get(this.command) ?? [];
    if (!parts.includes(part)) this.slowParts.set(this.command, [...parts, part]);
  }

  /** For work that depends on the table's present definition. */
  workIfSure(table: SchemaRelation, work: Work, part?: SlowPart): void {
    this.work([table], this.isSureOf(table) ? work : "unknown", part);
  }

  lose(what: string, tables: readonly SchemaRelation[]): void {
    const stored = tables.filter(({ form, isNew }) => form === "r" && !isNew);
    if (stored.length > 0) this.losses.push({ what, tables: stored });
  }

  retire(object: SchemaObject, verb: string): void {
    if (object.isNew || object.wasRenamed) return;
    const name = object.kind === "column" ? `${object.table?.name}.${object.name}` : object.name;
    this.retired.push({ name, what: `${verb} ${this.model.describe(object)}` });
  }

  /** It counts only if `about` are sure to be as the model has them. */
  fail(
    about: readonly SchemaObject[],
    sqlstate: string,
    message: string,
    more?: { detail?: string; hint?: string },
  ): void {
    if (this.isSureOf(...about)) this.fault ??= new SqlError({ sqlstate, message, ...more });
  }
}
