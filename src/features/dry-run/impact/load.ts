// From the rows of schema.sql to the model.
import { lenientCatalogQuery } from "../../../catalog/query.ts";
import { readAvailable } from "../../../catalog/read.ts";
import { rowsOf } from "../../../db/statement.ts";
import { concealing, type RuledReader } from "../../../privacy/concealment/concealment.ts";
import type { Parser } from "../../../sql/parser.ts";
import { qualified } from "../../../sql/quote.ts";
import { expressionOf, provenNotNull } from "./expressions.ts";
import {
  DataType,
  type DeclaredType,
  SchemaColumn,
  SchemaConstraint,
  SchemaIndex,
  SchemaObject,
  SchemaRelation,
  SchemaTrigger,
  StoredRoutine,
} from "./objects.ts";
import schemaSql from "./schema.sql?raw";
import { SchemaModel, type SearchPath, type ServerFacts } from "./schema.ts";

type TypeRow = readonly [id: string, typmod: number, formatted: string];

/** Each kind of object has its own few of these. */
interface Facts {
  readonly form: string;
  readonly is_busy: boolean;
  readonly is_private: boolean;
  readonly is_refused: boolean;
  readonly is_unlogged: boolean;
  readonly is_default: boolean;
  readonly hinders_updates: boolean;
  readonly has_typed_default: boolean | null;
  readonly pages: number;
  readonly toast_pages: number | null;
  readonly block: number;
  readonly tuples: number;
  readonly live: number;
  readonly bytes: number | null;
  readonly tablespace: string | null;
  readonly method: string;
  readonly parents: readonly string[];
  readonly key: readonly number[] | null;
  readonly category: string;
  readonly element: string | null;
  readonly base: TypeRow | null;
  readonly default: string | null;
  readonly casts: readonly (readonly [target: string, context: string, method: string])[] | null;
  readonly type: TypeRow;
  readonly collation: string | null;
  readonly is_not_null: boolean;
  readonly is_identity: boolean;
  readonly is_own: boolean;
  readonly generated: string | null;
  readonly keys: readonly (readonly [column: number, hasOwnClass: boolean, hasOwnCollation: boolean])[];
  readonly is_unique: boolean;
  readonly is_valid: boolean;
  readonly is_plain: boolean;
  readonly is_inheritable: boolean;
  readonly target: string;
  readonly cascades_deletes: boolean;
  readonly of_type: string;
  readonly check: string | null;
  readonly is_volatile: boolean;
  readonly is_trigger: boolean;
  readonly takes: readonly string[];
  readonly inlinable: string | null;
  readonly is_for_each_row: boolean;
}

interface ObjectRow {
  readonly key: string;
  readonly kind: string;
  readonly name: string;
  readonly schema: string | null;
  readonly holder: string | null;
  readonly facts: Facts;
}

interface SchemaRow {
  readonly objects: readonly ObjectRow[];
  readonly dependencies: readonly (readonly [dependent: string, referenced: string, deptype: string])[] | null;
  readonly server: Omit<ServerFacts, "timeZone">;
}

/** The oids of pg_class and pg_type. */
const relationKey = (id: string | null, column = 0): string => `1259:${id}:${column}`;
const typeKey = (id: string): string => `1247:${id}:0`;

/** The foreign keys along which the statements may remove rows, so that the tables behind them must be read too. */
export interface FollowedKeys {
  /** As by TRUNCATE … CASCADE. */
  all: boolean;
  /** Those with ON DELETE CASCADE. */
  cascading: boolean;
}

/** One round trip. */
export async function loadSchemaModel(
  names: ReadonlySet<string>,
  keys: FollowedKeys,
  path: SearchPath,
  parser: Parser,
  reader: RuledReader,
): Promise<SchemaModel> {
  const { value } = await readAvailable(reader, [
    { sql: "SHOW TimeZone", unscreened: true },
    { sql: "SET LOCAL jit = off", unscreened: true },
    lenientCatalogQuery(await concealing(schemaSql, reader), [
      JSON.stringify([...names]),
      String(keys.all),
      String(keys.cascading),
    ]),
  ]);
  const { objects, dependencies, server } = rowsOf<SchemaRow>(value[2])[0] as SchemaRow;
  const timeZone = rowsOf<{ TimeZone: string }>(value[0])[0]?.TimeZone ?? "";
  const loader = new Loader(new SchemaModel({ ...server, timeZone }, path), parser);
  for (const row of objects) if (row.holder === null) loader.create(row);
  for (const row of objects) if (row.holder !== null) loader.create(row);
  for (const row of objects) loader.fill(row);
  for (const [dependent, referenced, deptype] of dependencies ?? []) loader.tie(dependent, referenced, deptype);
  return loader.model;
}

class Loader {
  readonly #objects = new Map<string, SchemaObject>();
  /** For an array type, the key of its element's. */
  readonly #elements = new Map<string, string>();

  constructor(
    readonly model: SchemaModel,
    readonly parser: Parser,
  ) {}

  create(row: ObjectRow): void {
    if (row.facts?.element) this.#elements.set(row.key, typeKey(row.facts.element));
    else this.#objects.set(row.key, Object.assign(this.model.add(this.#objectOf(row)), { isNew: false }));
  }

  fill({ key, holder, facts }: ObjectRow): void {
    const object = this.#objects.get(key);
    const column = (number: number, table = holder): SchemaColumn => this.#get(relationKey(table, number));
    if (object instanceof SchemaRelation) {
      Object.assign(object, shownSizeOf(facts));
      object.realName = qualified({ schema: object.schema ?? "", name: object.name });
      object.isBusy = facts.is_busy;
      object.isPrivate = facts.is_private;
      object.isUnlogged = facts.is_unlogged;
      object.isDefaultPartition = facts.is_default;
      object.hindersUpdates = facts.hinders_updates;
      object.tablespace = facts.tablespace ?? undefined;
      object.accessMethod = facts.method;
      object.ofType = this.#get(typeKey(facts.of_type));
      object.partitionKey = facts.key?.map((number) => (number ? column(number, key.split(":")[1]) : undefined)) ?? [];
      for (const parent of facts.parents) object.inherit(this.#get(relationKey(parent)));
    } else if (object instanceof DataType) {
      object.category = facts.category;
      object.collation = facts.collation ?? undefined;
      object.isDomain = facts.base !== null;
      object.base = facts.base ? this.#declared(facts.base) : undefined;
      object.isNotNull = facts.is_not_null;
      object.default = expressionOf(facts.default, this.parser);
      for (const [target, context, method] of facts.casts ?? []) {
        object.casts.set(this.#get(typeKey(target)), { context, method });
      }
    } else if (object instanceof SchemaColumn) {
      object.declared = this.#declared(facts.type);
      object.collation = facts.collation ?? undefined;
      object.isNotNull = facts.is_not_null;
      object.isIdentity = facts.is_identity;
      object.defaultType = facts.has_typed_default ? object.declared : undefined;
      object.isOwn = facts.is_own;
      object.generated = facts.generated ?? undefined;
    } else if (object instanceof SchemaIndex) {
      object.method = facts.method;
      object.isUnique = facts.is_unique;
      object.isValid = facts.is_valid;
      object.isPlain = facts.is_plain;
      object.keys = facts.keys.map(([number, hasOwnClass, hasOwnCollation]) =>
        number > 0 ? { column: column(number), hasOwnClass, hasOwnCollation } : {},
      );
    } else if (object instanceof SchemaConstraint) {
      object.columns = (facts.key ?? []).filter((number) => number > 0).map((number) => column(number));
      object.isValid = facts.is_valid;
      object.isInheritable = facts.is_inheritable;
      object.target = this.#get(relationKey(facts.target));
      object.cascadesDeletes = facts.cascades_deletes;
      object.check = expressionOf(facts.check, this.parser);
      object.notNull = object.check && provenNotNull(object.check, object.table);
    } else if (object instanceof StoredRoutine) {
      object.isVolatile = facts.is_volatile;
      object.isTrigger = facts.is_trigger;
      object.inlinable = facts.inlinable ?? undefined;
      object.takes = facts.takes.map((id) => this.#declared([id, -1, ""]));
    } else if (object instanceof SchemaTrigger) object.isForEachRow = facts.is_for_each_row;
  }

  tie(dependent: string, referenced: string, deptype: string): void {
    const target = this.#objects.get(this.#elements.get(referenced) ?? referenced);
    this.#objects.get(dependent)?.dependOn([target], deptype === "n" ? "normal" : "auto");
  }

  #get<T extends SchemaObject>(key: string): T {
    return this.#objects.get(key) as T;
  }

  #objectOf({ kind, name, schema: home, holder, facts }: ObjectRow): SchemaObject {
    const schema = home ?? undefined;
    const table = this.#get<SchemaRelation>(relationKey(holder));
    if (kind === "relation") return new SchemaRelation(name, schema, facts.form);
    if (kind === "type") return new DataType(name, schema);
    if (kind === "function") return new StoredRoutine(name, schema);
    if (kind === "column") return new SchemaColumn(name, table);
    if (kind === "index") return new SchemaIndex(name, table);
    if (kind === "trigger") return new SchemaTrigger(name, table);
    if (kind === "constraint") return new SchemaConstraint(name, table, facts.form);
    return new SchemaObject(kind, name, schema, table);
  }

  #declared([id, typmod, formatted]: TypeRow): DeclaredType | undefined {
    const element = this.#elements.get(typeKey(id));
    const type = this.#get<DataType>(element ?? typeKey(id));
    return type && { type, isArray: element !== undefined, modifiers: modifiersOf(type, typmod, formatted) };
  }
}

const NO_PRECISION = 0xffff;

/** As the parser gives them, which for an interval is a mask of its fields and then its precision. */
function modifiersOf({ name }: DataType, typmod: number, formatted: string): string[] {
  if (typmod < 0) return [];
  if (name === "interval") return [typmod >> 16, typmod & NO_PRECISION].filter((n) => n !== NO_PRECISION).map(String);
  return /\(([^()]*)\)[^()]*$/.exec(formatted)?.[1]?.toLowerCase().split(",") ?? [];
}

/** A size would tell the length of private values, and a refused table's rows would tell more. */
function shownSizeOf(facts: Facts): Pick<SchemaRelation, "rows" | "bytes"> {
  const { is_private, is_refused, bytes, tuples, live } = facts;
  if (is_refused) return { rows: undefined, bytes: undefined };
  return is_private && bytes !== 0 ? { rows: Math.max(tuples, live) || undefined, bytes: undefined } : sizeOf(facts);
}

/** The planner's estimate: the rows to a page at the last vacuum, times the pages now. */
function sizeOf({ bytes, pages, toast_pages, block, tuples, live }: Facts): Pick<SchemaRelation, "rows" | "bytes"> {
  if (bytes === 0) return { rows: 0, bytes };
  const heap = bytes ?? (pages * block || undefined);
  const rows = heap && tuples > 0 && pages > 0 ? Math.round((tuples * heap) / (pages * block)) : live || undefined;
  return { rows, bytes: heap && heap + (toast_pages ?? 0) * block };
}
