// A pseudonym is a keyed hash of a value's canonical text, as a uuid: a type that has little but equality.
import { createHash } from "node:crypto";
import { literal } from "../sql/quote.ts";

/** The key is bound to this setting for one transaction, so it is in no statement's text and in no plan. */
export const KEY_SETTING = "afpsql.pseudonym_key";

/** Tells a pseudonym from a real uuid, which would otherwise quietly match nothing. */
const PREFIX = "afafafaf";
const BLANK = `${PREFIX}-0000-0000-0000-000000000000`;
const PSEUDONYM = new RegExp(`${PREFIX}(-[\\da-f]{4}){3}-[\\da-f]{12}`, "gi");

/**
 * Within a family, values are equal just when their canonical texts are. `opaque` is for the rest, such as json or text
 * under a nondeterministic collation: their pseudonyms can be shown, but not compared. `blank` is for computed values whose
 * equalities would tell of their parts: all have one pseudonym.
 */
export type Family =
  | "text"
  | "citext"
  | "number"
  | "float"
  | "real"
  | "date"
  | "timestamp"
  | "timestamptz"
  | "bytea"
  | "money"
  | "plain"
  | "opaque"
  | "blank";

/** All that decides a column's pseudonyms. It is plain JSON. */
export interface Masking {
  readonly family: Family;
  /** Keeps them apart from those of other columns, for values that are computed. */
  readonly salt?: string;
  /** It is printed with trailing spaces, which are no part of its value. */
  readonly isPadded?: true;
}

const FAMILIES: Readonly<Record<string, Family>> = {
  ...{ text: "text", varchar: "text", bpchar: "text", name: "text", citext: "citext" },
  ...{ int2: "number", int4: "number", int8: "number", numeric: "number", float4: "real", float8: "float" },
  ...{ date: "date", timestamp: "timestamp", timestamptz: "timestamptz", bytea: "bytea", money: "money" },
  ...{ uuid: "plain", bool: "plain", inet: "plain", macaddr: "plain", time: "plain", enum: "plain" },
  ...{ _text: "plain", _varchar: "plain", _int4: "plain", _int8: "plain", _uuid: "plain" },
};

/** `type` is the name of a base type. */
export const familyOfType = (type: string): Family => (Object.hasOwn(FAMILIES, type) && FAMILIES[type]) || "opaque";

const text = (sql: string): string => `${sql}::pg_catalog.text`;
const bytes = (sql: string): string => `pg_catalog.convert_to(${sql}, pg_catalog.getdatabaseencoding())`;
const isoText = (sql: string): string => `pg_catalog.btrim(${text(`pg_catalog.to_json(${sql})`)}, '"')`;
const unlessNull = (value: string, sql: string): string =>
  `case when pg_catalog.num_nulls(${value}) operator(pg_catalog.=) 0 then ${sql} end`;

/** The SQL for the bytes that equal values share. None depends on a setting, but for `opaque`. */
export const CANONICAL: Readonly<Record<Family, (value: string) => string>> = {
  text: (value) => bytes(text(value)),
  citext: (value) => bytes(`pg_catalog.lower(${text(value)} collate pg_catalog."default")`),
  number: (value) => bytes(text(`pg_catalog.trim_scale(${value}::pg_catalog.numeric)`)),
  // The sum turns -0 into 0.
  float: (value) => `pg_catalog.float8send(pg_catalog.float8pl(${value}, 0))`,
  real: (value) => CANONICAL.float(value),
  date: (value) => bytes(isoText(value)),
  timestamp: (value) => bytes(isoText(value)),
  timestamptz: (value) => bytes(isoText(`pg_catalog.timezone('UTC', ${value})`)),
  bytea: (value) => value,
  money: (value) => `pg_catalog.cash_send(${value})`,
  plain: (value) => bytes(unlessNull(value, `pg_catalog.concat(${value})`)),
  opaque: (value) => CANONICAL.plain(value),
  blank: (value) => unlessNull(value, "''::pg_catalog.bytea"),
};

/** Keeps the text `123` apart from the number, which a lookup of the text would otherwise confirm. No text has a NUL. */
const tagOf = (family: Family): string => (family === "text" ? "" : `\0${family}\0`);

/** `value` is a column reference. The cast of the key fails where none is set. */
export function pseudonymSql({ family, salt }: Masking, value: string): string {
  if (family === "blank") return `${unlessNull(value, `'${BLANK}'`)}::pg_catalog.uuid`;
  const key = `pg_catalog.uuid_send(pg_catalog.current_setting('${KEY_SETTING}')::pg_catalog.uuid)`;
  const salted = salt ? `pg_catalog.sha256(pg_catalog.byteacat(${bytes(literal(salt))}, ${key}))` : key;
  const tag = Buffer.from(tagOf(family)).toString("hex");
  const prefix = tag ? `pg_catalog.byteacat(${salted}, pg_catalog.decode('${tag}', 'hex'))` : salted;
  const hash = `pg_catalog.sha256(pg_catalog.byteacat(${prefix}, ${CANONICAL[family](value)}))`;
  return `pg_catalog.textcat('${PREFIX}', pg_catalog.left(pg_catalog.encode(${hash}, 'hex'), 24))::pg_catalog.uuid`;
}

/** The pseudonym of no value. */
export const NO_PSEUDONYM = "'00000000-0000-0000-0000-000000000000'::pg_catalog.uuid";

/** As `pseudonymSql` in a UTF-8 database. `value` is PostgreSQL's ISO output, or the text that to_json gives. */
export function pseudonymOf(key: string, { family, salt, isPadded }: Masking, printed: string): string {
  if (family === "blank") return BLANK;
  const value = isPadded ? printed.replace(/ +$/, "") : printed;
  const secret = Buffer.from(key, "hex");
  const salted = salt ? createHash("sha256").update(salt).update(secret).digest() : secret;
  const hash = createHash("sha256").update(salted).update(tagOf(family)).update(canonical(family, value)).digest("hex");
  return `${PREFIX}-${hash.slice(0, 4)}-${hash.slice(4, 8)}-${hash.slice(8, 12)}-${hash.slice(12, 24)}`;
}

function canonical(family: Family, value: string): string | Buffer {
  const eight = Buffer.alloc(8);
  switch (family) {
    case "citext":
      return value.toLowerCase();
    case "number":
      return value.includes(".") ? value.replace(/\.?0*$/, "") : value;
    case "float":
    case "real":
      eight.writeDoubleBE((family === "real" ? Math.fround(Number(value)) : Number(value)) + 0);
      return eight;
    case "money":
      eight.writeBigInt64BE(BigInt(value.replace(/\D/g, "")) * (/[-(]/.test(value) ? -1n : 1n));
      return eight;
    case "timestamp":
      return value.replace(/(?<=\d) (?=\d)/, "T");
    case "timestamptz":
      return inUtc(value);
    case "bytea":
      return Buffer.from(value.slice(2), "hex");
    case "plain":
      return value === "true" || value === "false" ? value.slice(0, 1) : value;
    default:
      return value;
  }
}

function inUtc(value: string): string {
  const [, day, time, fraction = "", sign, offset] =
    /^(\d{4}-..-..)[ T](..:..:..)(\.\d+)?([-+])([\d:]+)$/.exec(value) ?? [];
  if (!offset) return value;
  const seconds = offset.split(":").reduce((sum, part, at) => sum + Number(part) * 60 ** (2 - at), 0);
  const utc = Date.parse(`${day}T${time}Z`) - (sign === "-" ? -1000 : 1000) * seconds;
  return new Date(utc).toISOString().slice(0, 19) + fraction;
}

export const isPseudonym = (value: string): boolean => value.length === 36 && value.replace(PSEUDONYM, "") === "";

/** What a literal or a parameter holds. It may be an array, and a null counts as a pseudonym. */
export type Supplied = "pseudonyms" | "values" | "values and nulls" | "both";

export function suppliedIn(value: string | null): Supplied {
  if (value === null) return "pseudonyms";
  const rest = value.replace(PSEUDONYM, "");
  if (/^(\{([\s",]|null)*\})?$/i.test(rest) && value !== "") return "pseudonyms";
  if (rest !== value) return "both";
  return /[{,]\s*null\s*[,}]/i.test(value.replace(/"(?:[^"\\]|\\.)*"/gs, '""')) ? "values and nulls" : "values";
}
