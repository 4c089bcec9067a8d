import type { TypeName } from "libpg-query";
import { as, textOf } from "../../../sql/parser.ts";
import { ident } from "../../../sql/quote.ts";
import { nameOf, nameParts } from "../names.ts";
import {
  DataType,
  type DeclaredType,
  only,
  SchemaIndex,
  SchemaObject,
  SchemaRelation,
  StoredRoutine,
} from "./objects.ts";

export interface ServerFacts {
  readonly major: number;
  readonly timeZone: string;
  readonly lockTimeout: string;
  readonly checksBodies: string;
  readonly tablespace: string;
  readonly accessMethod: string;
  /** The words that need quotes as names. */
  readonly keywords: readonly string[];
}

/** What name resolution needs from the dry run. */
export interface SearchPath {
  readonly searchPath: readonly string[];
  readonly currentSchema: string | undefined;
}

/** The objects near those that the files name, as the statements so far would have left them. */
export class SchemaModel {
  /** A statement has changed objects in a way that isn't followed. */
  isStale = false;
  /** Relations that may have columns or keys that the model lacks. */
  readonly doubted = new Set<SchemaObject>();
  /** A statement may have removed rows. */
  mayHaveDeleted = false;
  /** New columns that nothing has written to since, and that are null in every row. */
  readonly blankColumns = new Set<SchemaObject>();
  /** The enums that the open transaction has created or added to. */
  readonly freshEnums = new Map<DataType, "created" | "extended">();
  readonly #byName = new Map<string, Set<SchemaObject>>();
  readonly #keywords: ReadonlySet<string>;

  constructor(
    readonly server: ServerFacts,
    readonly path: SearchPath,
  ) {
    this.#keywords = new Set(server.keywords);
  }

  get objects(): SchemaObject[] {
    return [...this.#byName.values()].flatMap((namesakes) => [...namesakes]);
  }

  named(name: string): SchemaObject[] {
    return [...(this.#byName.get(name) ?? [])];
  }

  add<T extends SchemaObject>(object: T): T {
    if (object.kind === "column") return object;
    this.#byName.set(object.name, (this.#byName.get(object.name) ?? new Set<SchemaObject>()).add(object));
    return object;
  }

  remove(object: SchemaObject): void {
    this.#byName.get(object.name)?.delete(object);
    object.table?.parts.delete(object);
    if (object instanceof SchemaRelation) for (const parent of object.parents) object.disinherit(parent);
    object.release();
  }

  rename(object: SchemaObject, name: string): void {
    this.#byName.get(object.name)?.delete(object);
    this.add(Object.assign(object, { name, wasRenamed: true }));
  }

  /** Where a new object goes. */
  homeOf(value: unknown): string | undefined {
    if ((value as { relpersistence?: string }).relpersistence === "t") return "pg_temp";
    return nameOf("relation", value).schema ?? this.path.currentSchema;
  }

  /** Each of these takes a name in any of the shapes that the parser gives one. */
  relation(value: unknown): SchemaRelation | undefined {
    return only(SchemaRelation, this.visible(value))[0];
  }

  index(value: unknown): SchemaIndex | undefined {
    return only(SchemaIndex, this.visible(value))[0];
  }

  type(value: unknown): DataType | undefined {
    return only(DataType, this.visible(value))[0];
  }

  routines(value: unknown): StoredRoutine[] {
    return only(StoredRoutine, this.visible(value));
  }

  /** Those with the name, in the order of the search path. */
  visible(value: unknown): SchemaObject[] {
    const { schema, name } = nameOf("relation", value);
    const namesakes = this.named(name);
    const schemas = schema ? [schema] : ["pg_temp", "pg_catalog", ...this.path.searchPath];
    return [...new Set(schemas)].flatMap((each) => namesakes.filter((object) => object.schema === each));
  }

  declared(typeName: TypeName | undefined): DeclaredType | undefined {
    const type = typeName && !typeName.pct_type ? this.type(typeName) : undefined;
    const modifiers = (typeName?.typmods ?? []).map(
      (node) => textOf(node) ?? nameParts(as("ColumnRef", node)?.fields).join(),
    );
    if (type?.name === "numeric" && modifiers.length === 1) modifiers.push("0");
    return type && { type, isArray: typeName?.arrayBounds !== undefined, modifiers };
  }

  /** As quote_ident writes it. */
  quoted(name: string): string {
    return /^[a-z_][a-z0-9_]*$/.test(name) && !this.#keywords.has(name) ? name : ident(name);
  }

  /** `public.orders`, or for a column or a constraint `public.orders.total`. */
  fullName({ name, schema, table }: SchemaObject): string {
    const holder = schema ? this.quoted(schema) : table && this.fullName(table);
    return holder ? `${holder}.${this.quoted(name)}` : name;
  }

  describe(object: SchemaObject): string {
    const { kind, name, schema, table } = object;
    if (kind === "object") return name;
    if (!table || schema || kind === "column") return `${kind} ${this.fullName(object)}`;
    return `${kind} ${kind === "default value" ? "for " : ""}${this.quoted(name)} on ${this.fullName(table)}`;
  }

  addRelation(name: string, schema: string | undefined, form: string): SchemaRelation {
    const relation = this.add(new SchemaRelation(name, schema, form));
    if (form !== "S")
      this.add(Object.assign(new DataType(name, schema), { category: "C" })).dependOn([relation], "auto");
    return relation;
  }

  /** Takes the place of the part of that kind and name, if there is one. */
  addPart(kind: string, name: string, table: SchemaRelation): SchemaObject {
    const replaced = table.part(kind, name);
    if (replaced) this.remove(replaced);
    return this.add(new SchemaObject(kind, name, undefined, table));
  }
}
