import type { BaseRequest } from "../../core/sql-inputs.ts";
import type { LeftOut } from "../frames.ts";
import type { RawJson } from "../json.ts";

export interface InspectFields {
  /** The exact name of a schema. For a table's name, the schema that it is in unless it says otherwise. */
  readonly schema?: string;
  readonly all_schemas?: boolean;
  /** A LIKE pattern for names. */
  readonly like?: string;
  /** List partitions too, which otherwise fold into their parent. */
  readonly partitions?: boolean;
  /** `[SCHEMA.]NAME`, as are `from` and `to`. */
  readonly name?: string;
  readonly full?: boolean;
  readonly stats?: boolean;
  readonly term?: string;
  readonly from?: string;
  readonly to?: string;
  /** How long a transaction must have been open for `health` to report it. */
  readonly long_transaction_ms?: number;
}

export type InspectField = keyof InspectFields;

interface Signature {
  readonly needs?: readonly InspectField[];
  readonly takes?: readonly InspectField[];
}

const LISTING = ["schema", "all_schemas", "like"] as const;

const SIGNATURES = {
  schema: { takes: LISTING },
  table: { needs: ["name"], takes: ["schema", "full"] },
  search: { needs: ["term"], takes: ["schema"] },
  joins: { needs: ["from", "to"], takes: ["schema"] },
  databases: { takes: ["like"] },
  database: {},
  schemas: { takes: ["like"] },
  tables: { takes: [...LISTING, "partitions"] },
  views: { takes: LISTING },
  indexes: { takes: [...LISTING, "partitions", "stats"] },
  functions: { takes: LISTING },
  snapshot: { takes: ["schema", "like"] },
  connections: {},
  locks: {},
  health: { takes: ["schema", "like", "long_transaction_ms"] },
} as const satisfies Record<string, Signature>;

export type InspectAction = keyof typeof SIGNATURES;

/** The fields that each action needs, and those that it may also be given. Its executor refuses any other. */
export const INSPECT_SIGNATURES: Readonly<Record<InspectAction, Signature>> = SIGNATURES;
export const INSPECT_ACTIONS = Object.keys(SIGNATURES) as InspectAction[];

export interface InspectRequest extends BaseRequest, InspectFields {
  readonly code: "inspect";
  readonly action: InspectAction;
}

export const DEFAULT_SCHEMA = "public";

export interface RelationInfo {
  readonly schema: string;
  readonly name: string;
  readonly kind: string;
  readonly comment: string | null;
}

/** What a reply to inspect may hold beside its rows. */
export interface InspectExtras {
  /** `schema`: how to read its lines. */
  readonly legend?: string;
  /** `table`: the relation that the name was taken for. */
  readonly relation?: RelationInfo;
  /** `table --full`: rows of `kind`, `name` and `definition`. */
  readonly details?: RawJson;
  readonly left_out?: readonly LeftOut[];
  /** What was cut or couldn't be seen, and how to get it. */
  readonly hint?: string;
}
