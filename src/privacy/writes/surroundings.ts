// What the catalog says of the tables and functions that a write may set in motion.

import { withKeys } from "../../catalog/keys-of.ts";
import { type CatalogParam, catalogQuery } from "../../catalog/query.ts";
import { rowsOf, type TextParam, type TransactionScope } from "../../db/statement.ts";
import type { PrivacyRules } from "../../protocol/privacy-rules.ts";
import type { RelationPrivacy } from "../relation.ts";
import type { Cleared } from "../rewriter.ts";
import type { Level } from "../rules.ts";
import ROUTINES from "./routines.sql?raw";
import tablesSql from "./tables.sql?raw";

/** What writes need of `Privacy`, which in turn asks them. */
export interface Ruling {
  readonly rules: PrivacyRules;
  readonly key: string;
  /** The rules without those that a flag or a request has added, which the next call may leave out. */
  readonly lasting?: Ruling;
  relations(tx: TransactionScope, oids: readonly number[]): Promise<Map<number, RelationPrivacy>>;
  privateRelations(tx: TransactionScope): Promise<RelationPrivacy[]>;
  rewrite(tx: TransactionScope, sql: string, params?: readonly TextParam[]): Promise<Cleared>;
}

export type RowOperation = "insert" | "update" | "delete" | "truncate";

interface DefinedColumn {
  readonly name: string;
  readonly type: string;
  /** With its modifier, as in `varchar(45)`. */
  readonly fullType: string;
  readonly isNullable: boolean;
  /** Its default, or what it is generated from. */
  readonly expression: string | null;
  readonly isGenerated: boolean;
  readonly isIdentity: boolean;
  /** It may refuse a null. */
  readonly isRequired: boolean;
}

/** An expression that a new row is held to. An index lists its terms and predicate with commas. */
export interface RowCondition {
  readonly kind: "check" | "unvalidated" | "partition" | "unique" | "exclusion" | "index";
  readonly expression: string;
}

export interface KeyLink {
  readonly child: number;
  readonly parent: number;
  /** The table is its child; the table is its parent. */
  readonly isOwn: boolean;
  readonly isReferenced: boolean;
  readonly childColumns: readonly string[];
  readonly parentColumns: readonly string[];
  /** As in pg_constraint. */
  readonly onDelete: string;
  readonly onUpdate: string;
}

export interface DefinedTrigger {
  readonly name: string;
  readonly table: number;
  readonly routine: number;
  /** pg_trigger.tgtype. */
  readonly events: number;
  readonly columns: readonly string[];
  readonly isDeferrable: boolean;
  readonly definition: string;
}

export interface DefinedTable {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  readonly kind: string;
  /** As an effect names it: a partition goes by its root. */
  readonly reportedAs: string;
  readonly hasChildren: boolean;
  readonly primaryKey: readonly string[];
  readonly columns: readonly DefinedColumn[];
  readonly conditions: readonly RowCondition[];
  readonly keys: readonly KeyLink[];
  readonly triggers: readonly DefinedTrigger[];
  readonly rules: readonly { readonly name: string; readonly event: string; readonly definition: string }[];
  /** Of a view. It is only ever parsed. */
  readonly query: string | null;
  /** What a view reads. */
  readonly bases: readonly number[];
  /** The functions in its defaults, constraints, indexes and domains, or in a view's query. */
  readonly routines: readonly number[];
  readonly privacy: RelationPrivacy;
}

export interface DefinedRoutine {
  readonly oid: number;
  readonly name: string;
  readonly language: string;
  /** Its body, or the symbol of a compiled function. */
  readonly source: string;
  /** The name by which it was looked up. */
  readonly calledAs: string | null;
  readonly schema: string;
  readonly extension: string | null;
  /** Its body is RETURN or BEGIN ATOMIC. */
  readonly isStandard: boolean;
  readonly isBuiltIn: boolean;
  readonly isImmutable: boolean;
  readonly isAggregate: boolean;
  readonly isProcedure: boolean;
  readonly isStrict: boolean;
  readonly hasOwnPath: boolean;
  readonly isDefiner: boolean;
  readonly returnsSet: boolean;
  readonly resultType: string;
  /** `mode` is as in pg_proc. */
  readonly parameters: readonly Readonly<{ name: string; mode: string; type: string; isDomain: boolean }>[];
  /** Those of its parameters, with commas. */
  readonly defaults: string | null;
}

/** Each column of a relation that can't be read counts as hidden. */
export function levelIn({ privacy }: DefinedTable, column: string): Level {
  if (privacy.isHidden || privacy.refusal) return "hidden";
  return privacy.columns.find(({ name }) => name === column)?.level ?? "clear";
}

/** The table's rows can be read, but not this column. */
export const isAbsentIn = (table: DefinedTable, column: string): boolean =>
  !table.privacy.isHidden && ["hidden", "withheld"].includes(levelIn(table, column));

/** A read shows which of its values are equal, and which are null. */
export const hasPseudonyms = (level: Level): boolean => level === "masked" || level === "lookup";

/** The names under which `routines` finds what may run as a value is stored in one of its columns. */
export const castsTo = ({ columns }: Pick<DefinedTable, "columns">): string[] => columns.map(({ type }) => `::${type}`);

/** For a message. */
export const spoken = ({ privacy, schema, name }: DefinedTable): string =>
  privacy.isHidden ? "another table" : `${schema}.${name}`;

const TABLES = withKeys(tablesSql);

const INDEXED =
  "select indrelid::int8 as oid, pg_get_indexdef(indexrelid) as definition from pg_index where indexrelid = to_regclass($1)";

const UNSPELT = `select oid::int8 from pg_proc where oid >= 16384 and oid in (
  select castfunc from pg_cast union all select oprcode from pg_operator
  union all select refobjid from pg_depend join pg_constraint c on (classid, objid) = (c.tableoid, c.oid)
    where contypid <> 0 and refclassid = 'pg_proc'::regclass)`;

/** Besides the search path's, the schema of temporary tables. */
const SCHEMAS = "select unnest(current_schemas(false) || 'pg_temp_1'::name)::text as name";

export class Surroundings {
  readonly #tables = new Map<number, DefinedTable>();
  readonly #tablesByName = new Map<string, Set<number>>();
  readonly #searchedTables = new Set<string>();
  /** By the OID or the name that they were looked up by. */
  readonly #routines = new Map<number | string, DefinedRoutine[]>();
  /** What the tables read so far may call. It joins the next look-up, or each table would cost a round trip. */
  readonly #expected = new Set<number | string>();
  #everyPrivate: readonly RelationPrivacy[] | undefined;
  /** The same under the rules that the caller can't leave out, if those are fewer. */
  readonly lasting?: Surroundings;

  constructor(
    readonly tx: TransactionScope,
    readonly privacy: Ruling,
  ) {
    this.lasting = privacy.lasting && new Surroundings(tx, privacy.lasting);
  }

  /** All that have been read. */
  get relations(): RelationPrivacy[] {
    return [...this.#tables.values()].map(({ privacy }) => privacy);
  }

  /** Leaves out what is no table, view or sequence. */
  async tables(oids: readonly number[]): Promise<DefinedTable[]> {
    const missing = oids.filter((oid) => !this.#tables.has(oid));
    if (missing.length > 0) await this.#loadTables(missing, []);
    return oids.flatMap((oid) => this.#tables.get(oid) ?? []);
  }

  /** `name` is quoted, and is looked up on the session's search path. */
  async tableGivenAs(name: string): Promise<DefinedTable | undefined> {
    const [found] = await this.rows<{ oid: number | null }>("select to_regclass($1)::oid::int8 as oid", [name]);
    return (await this.tables(found?.oid ? [found.oid] : [])).find(({ kind }) => kind !== "S");
  }

  /** In every schema, since a function's search path may be any. */
  async tablesNamed(names: readonly string[]): Promise<DefinedTable[]> {
    const missing = names.filter((name) => !this.#searchedTables.has(name) && this.#searchedTables.add(name));
    if (missing.length > 0) await this.#loadTables([], missing);
    return this.tables([...new Set(names)].flatMap((name) => [...(this.#tablesByName.get(name) ?? [])]));
  }

  async routines(oids: readonly number[], names: readonly string[] = []): Promise<DefinedRoutine[]> {
    const wanted = [...new Set([...oids, ...names])];
    if (wanted.some((key) => !this.#routines.has(key))) await this.#loadRoutines([...wanted, ...this.#expected]);
    return wanted.flatMap((key) => this.#routines.get(key) ?? []);
  }

  /** Those of the table's lookup columns whose pseudonyms some masked column shares. */
  async comparableLookups({ privacy: { columns } }: DefinedTable): Promise<string[]> {
    const lookups = columns.filter(({ level }) => level === "lookup");
    const comparedIn = (relations: readonly RelationPrivacy[]): string[] => {
      const masked = relations
        .flatMap(({ isHidden, columns }) => (isHidden ? [] : columns))
        .filter(({ level, salt }) => level === "masked" && !salt);
      return lookups.filter(({ family }) => masked.some((each) => each.family === family)).map(({ name }) => name);
    };
    const near = comparedIn(this.relations);
    if (near.length === lookups.length || !this.privacy.rules.mask_columns) return near;
    this.#everyPrivate ??= await this.privacy.privateRelations(this.tx);
    return comparedIn(this.#everyPrivate);
  }

  /** The table of the index that `name` means, and the index's definition. */
  async indexGivenAs(name: string): Promise<{ table: DefinedTable; definition: string } | undefined> {
    const [index] = await this.rows<{ oid: number; definition: string }>(INDEXED, [name]);
    const [table] = await this.tables(index ? [index.oid] : []);
    return index && table && { table, definition: index.definition };
  }

  /** The functions of casts, operators and domains, which an expression calls without naming them. */
  async unspeltRoutines(): Promise<number[]> {
    return (await this.rows<{ oid: number }>(UNSPELT)).map(({ oid }) => oid);
  }

  /** Those in which a name without a schema may be created. */
  async schemas(): Promise<string[]> {
    return (await this.rows<{ name: string }>(SCHEMAS)).map(({ name }) => name);
  }

  async rows<Row>(sql: string, params?: readonly CatalogParam[]): Promise<Row[]> {
    return rowsOf<Row>((await this.tx.send([catalogQuery(sql, params)]))[0]);
  }

  async #loadRoutines(keys: readonly (number | string)[]): Promise<void> {
    const missing = keys.filter((key) => !this.#routines.has(key));
    this.#expected.clear();
    const params = ["number", "string"].map((type) => missing.filter((key) => typeof key === type));
    const rows = await this.rows<DefinedRoutine>(ROUTINES, params);
    for (const key of missing) this.#routines.set(key, []);
    for (const routine of rows) this.#routines.get(routine.calledAs ?? routine.oid)?.push(routine);
  }

  async #loadTables(oids: readonly number[], names: readonly string[]): Promise<void> {
    const rows = await this.rows<Omit<DefinedTable, "privacy">>(TABLES, [oids, names]);
    if (rows.length === 0) return;
    const relations = await this.privacy.relations(
      this.tx,
      rows.map(({ oid }) => oid),
    );
    for (const row of rows) {
      const { oid, name, triggers, routines } = row;
      this.#tables.set(oid, { ...row, privacy: relations.get(oid) as RelationPrivacy });
      this.#tablesByName.set(name, (this.#tablesByName.get(name) ?? new Set<number>()).add(oid));
      for (const key of [...triggers.map(({ routine }) => routine), ...routines, ...castsTo(row)])
        this.#expected.add(key);
    }
  }
}
