// The objects of a schema and their dependencies, as pg_depend has them.
import type { Node } from "libpg-query";

/** An `auto` dependent is dropped along. A `normal` one stops a drop, unless that says CASCADE. */
type Tie = "normal" | "auto";

export class SchemaObject {
  /** The server doesn't have it: the files create it. */
  isNew = true;
  wasRenamed = false;
  readonly dependents = new Map<SchemaObject, Tie>();
  readonly #dependencies = new Set<SchemaObject>();

  /** `kind` is worded as PostgreSQL's errors word it. `table` is the relation that it is a part of. */
  constructor(
    readonly kind: string,
    public name: string,
    public schema?: string,
    readonly table?: SchemaRelation,
  ) {
    table?.parts.add(this);
  }

  get dependencies(): SchemaObject[] {
    return [...this.#dependencies];
  }

  dependOn(others: Iterable<SchemaObject | undefined>, tie: Tie = "normal"): this {
    for (const other of others) {
      if (!other || other === this) continue;
      if (other.dependents.get(this) !== "auto") other.dependents.set(this, tie);
      this.#dependencies.add(other);
    }
    return this;
  }

  release(others: readonly SchemaObject[] = this.dependencies): void {
    for (const other of others) {
      other.dependents.delete(this);
      this.#dependencies.delete(other);
    }
  }
}

type Class<T> = abstract new (...args: never) => T;

export const only = <T>(type: Class<T>, objects: Iterable<unknown>): T[] =>
  [...objects].filter((object): object is T => object instanceof type);

export class SchemaRelation extends SchemaObject {
  readonly parts = new Set<SchemaObject>();
  readonly parents = new Set<SchemaRelation>();
  readonly children = new Set<SchemaRelation>();
  /** Its name on the server, quoted. */
  realName: string | undefined;
  rows: number | undefined;
  bytes: number | undefined;
  /** Privacy rules keep its bytes from being told. */
  isPrivate = false;
  /** Reading it would wait for another session's lock. */
  isBusy = false;
  isUnlogged = false;
  isDefaultPartition = false;
  /** Row security may hide rows from its owner, or a publication may refuse updates for want of a replica identity. */
  hindersUpdates = false;
  /** The files have put rows into it for certain. */
  wasFilled = false;
  tablespace: string | undefined;
  accessMethod: string | undefined;
  /** The composite type of a typed table. */
  ofType: DataType | undefined;
  /** A key that is an expression has no column. */
  partitionKey: readonly (SchemaColumn | undefined)[] = [];

  /** `form` is its relkind. */
  constructor(
    name: string,
    schema: string | undefined,
    readonly form: string,
  ) {
    super(NOUNS[form] ?? "table", name, schema);
  }

  get isPartitioned(): boolean {
    return this.form === "p";
  }

  get hasStorage(): boolean {
    return this.form === "r" || this.form === "m";
  }

  get partitionOf(): SchemaRelation | undefined {
    return [...this.parents].find((parent) => parent.isPartitioned);
  }

  get defaultPartition(): SchemaRelation | undefined {
    return [...this.children].find((child) => child.isDefaultPartition);
  }

  /** Itself, and its partitions or heirs at any depth. */
  get family(): SchemaRelation[] {
    const family = new Set<SchemaRelation>([this]);
    for (const member of family) for (const child of member.children) family.add(child);
    return [...family];
  }

  get withPartitions(): SchemaRelation[] {
    return this.isPartitioned ? this.family : [this];
  }

  get withAncestors(): SchemaRelation[] {
    return [this, ...(this.partitionOf?.withAncestors ?? [])];
  }

  get columns(): SchemaColumn[] {
    return only(SchemaColumn, this.parts);
  }

  get indexes(): SchemaIndex[] {
    return only(SchemaIndex, this.parts);
  }

  get constraints(): SchemaConstraint[] {
    return only(SchemaConstraint, this.parts);
  }

  /** Triggers and rules, which may make a write do anything. */
  get reactsToWrites(): boolean {
    return this.family.some(({ parts }) => [...parts].some(({ kind }) => kind === "trigger" || kind === "rule"));
  }

  part(kind: string, name: string | undefined): SchemaObject | undefined {
    for (const part of this.parts) if (part.name === name && part.kind === kind) return part;
    return undefined;
  }

  column(name: string | undefined): SchemaColumn | undefined {
    return this.part("column", name) as SchemaColumn | undefined;
  }

  constraint(name: string | undefined): SchemaConstraint | undefined {
    return this.part("constraint", name) as SchemaConstraint | undefined;
  }

  inherit(parent: SchemaRelation): void {
    this.parents.add(parent);
    parent.children.add(this);
    this.dependOn([parent], parent.isPartitioned ? "auto" : "normal");
  }

  disinherit(parent: SchemaRelation): void {
    this.parents.delete(parent);
    parent.children.delete(this);
    this.release([parent]);
  }
}

const NOUNS: Readonly<Record<string, string>> = {
  v: "view",
  m: "materialized view",
  S: "sequence",
  f: "foreign table",
  c: "composite type",
};

export class DataType extends SchemaObject {
  /** As in pg_type: `S` for strings, `E` for enums. */
  category = "U";
  collation: string | undefined;
  isDomain = false;
  base: DeclaredType | undefined;
  isNotNull = false;
  default: Node | undefined;
  /** Enum labels that the open transaction has added. */
  readonly freshLabels = new Set<string>();
  /** By the target type. */
  readonly casts = new Map<DataType, { readonly context: string; readonly method: string }>();

  constructor(name: string, schema: string | undefined) {
    super("type", name, schema);
  }
}

/** A type as a column has it: `varchar(20)[]`. */
export interface DeclaredType {
  readonly type: DataType;
  readonly isArray: boolean;
  readonly modifiers: readonly string[];
}

export class SchemaColumn extends SchemaObject {
  declare readonly table: SchemaRelation;
  declared: DeclaredType | undefined;
  collation: string | undefined;
  isNotNull = false;
  isIdentity = false;
  /** Its table defines it, whether or not it inherits it too. */
  isOwn = false;
  /** As attgenerated: `s` or `v`. */
  generated: string | undefined;
  /** The type of its default, if that is a string constant. It stays when the column's type changes. */
  defaultType: DeclaredType | undefined;

  constructor(name: string, table: SchemaRelation) {
    super("column", name, undefined, table);
  }

  /** The catalog ties such a column to its table, also if the key is an expression. */
  get isInPartitionKey(): boolean {
    return (
      this.table.partitionKey.includes(this) || (this.table.isPartitioned && this.dependencies.includes(this.table))
    );
  }

  get default(): SchemaObject | undefined {
    return [...this.dependents.keys()].find(({ kind }) => kind === "default value");
  }

  get sequences(): SchemaRelation[] {
    return only(SchemaRelation, this.dependents.keys()).filter(({ form }) => form === "S");
  }
}

interface IndexKey {
  /** Absent for an expression. */
  readonly column?: SchemaColumn;
  readonly hasOwnClass?: boolean;
  readonly hasOwnCollation?: boolean;
}

export class SchemaIndex extends SchemaObject {
  declare readonly table: SchemaRelation;
  keys: readonly IndexKey[] = [];
  method = "btree";
  isUnique = false;
  isValid = true;
  /** It has neither an expression nor a predicate. */
  isPlain = true;
  /** For one that the files create, what two indexes share if they are alike. */
  signature: string | undefined;

  constructor(name: string, table: SchemaRelation) {
    super("index", name, table.schema, table);
  }

  get constraint(): SchemaConstraint | undefined {
    return only(SchemaConstraint, this.dependencies)[0];
  }
}

export class SchemaConstraint extends SchemaObject {
  declare readonly table: SchemaRelation;
  columns: readonly SchemaColumn[] = [];
  isValid = true;
  isInheritable = true;
  /** For a CHECK, the columns that it keeps from being null. Absent if its text couldn't be read. */
  notNull: readonly SchemaColumn[] | undefined;
  check: Node | undefined;
  /** For a foreign key. */
  target: SchemaRelation | undefined;
  cascadesDeletes = false;

  /** `form` is its contype. */
  constructor(
    name: string,
    table: SchemaRelation,
    readonly form: string,
  ) {
    super("constraint", name, undefined, table);
  }
}

export class SchemaTrigger extends SchemaObject {
  declare readonly table: SchemaRelation;
  /** Such a trigger is copied to each partition. */
  isForEachRow = false;

  constructor(name: string, table: SchemaRelation) {
    super("trigger", name, undefined, table);
  }
}

export class StoredRoutine extends SchemaObject {
  isVolatile = true;
  isTrigger = false;
  /** The types of its input arguments. */
  takes: readonly (DeclaredType | undefined)[] = [];
  /** The text of a SQL function that the planner may inline. */
  inlinable: string | undefined;

  constructor(name: string, schema: string | undefined) {
    super("function", name, schema);
  }
}
