import { arrayText } from "../../sql/quote.ts";
import type { Statement } from "../statement.ts";
import describeTypes from "./describe-types.sql?raw";
import { undecodable } from "./scalars.ts";
import { COMMON_TYPES, DATES, FLOATS, type PgType, typeContents } from "./types.ts";

export interface TypeRow {
  readonly oid: number;
  readonly name: string;
  readonly delimiter: string;
  readonly category: string;
  /** For a range or multirange. */
  readonly subtype: number | null;
  readonly base: number | null;
  readonly element: number | null;
  readonly fields: readonly { readonly name: string; readonly type: number }[] | null;
}

const INT2VECTOR = 22;
const OIDVECTOR = 30;
const ANYARRAY = 2277;
const FIRST_USER_OID = 16384;
const ANY_TEXT: PgType = { name: "text", kind: "text", contents: FLOATS | DATES };
/** Common types of extensions, whose text follows no setting. */
const PLAIN_EXTENSION_TYPES = ["vector", "halfvec", "sparsevec", "geometry", "geography", "hstore", "ltree"];

/** The types that one connection has met. */
export class TypeCache {
  readonly #lasting = new Map<number, PgType>();
  /** Any session can change a composite's fields without changing its OID, so these serve one round trip only. */
  readonly #fleeting = new Map<number, PgType>();

  find(oid: number): PgType | undefined {
    return COMMON_TYPES.get(oid) ?? this.#lasting.get(oid) ?? this.#fleeting.get(oid);
  }

  get(oid: number): PgType {
    const type = this.find(oid);
    if (!type) throw undecodable(`its type (OID ${oid}) changed or was dropped while the statement ran`);
    return type;
  }

  forgetComposites(): void {
    if (this.#fleeting.size > 0) this.#fleeting.clear();
  }

  /** The query whose rows `learn` takes. */
  lookup(oids: readonly number[]): Statement {
    return { sql: describeTypes, params: [arrayText(oids)] };
  }

  learn(rows: readonly TypeRow[]): void {
    const byOid = new Map(rows.map((row) => [row.oid, row]));
    const resolve = (oid: number): PgType => {
      const row = byOid.get(oid);
      if (!row || this.find(oid)) return this.get(oid);
      const type = build(row);
      (holdsComposite(type) ? this.#fleeting : this.#lasting).set(oid, type);
      return type;
    };
    const build = ({ oid, name, base, fields, ...row }: TypeRow): PgType => {
      if (base) return { ...resolve(base), name };
      if (fields) return { name, kind: "composite", fields: fields.map((f) => ({ ...f, type: resolve(f.type) })) };
      if (oid === ANYARRAY) return { name, kind: "array", element: ANY_TEXT, delimiter: "," };
      const { element, subtype, category } = row;
      if (subtype) return { name, kind: "text", contents: typeContents(resolve(subtype)) };
      if (!element) return { name, kind: "text", contents: scalarContents(oid, name, category) };
      if (oid === INT2VECTOR || oid === OIDVECTOR) return { name, kind: "vector", element: resolve(element) };
      return { name, kind: "array", element: resolve(element), delimiter: byOid.get(element)?.delimiter ?? "," };
    };
    for (const row of rows) resolve(row.oid);
  }
}

function scalarContents(oid: number, name: string, category: string): number {
  // Strings and enums; among PostgreSQL's own, all but geometric types and pseudo-types.
  const isPlain = oid < FIRST_USER_OID ? !"GP".includes(category) : "SE".includes(category);
  return isPlain || PLAIN_EXTENSION_TYPES.includes(name) ? 0 : FLOATS | DATES;
}

function holdsComposite(type: PgType): boolean {
  return type.kind === "composite" || (type.kind === "array" && holdsComposite(type.element));
}
