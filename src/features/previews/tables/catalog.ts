import { withKeys } from "../../../catalog/keys-of.ts";
import { catalogQuery } from "../../../catalog/query.ts";
import type { Reply, Statement, TransactionScope } from "../../../db/statement.ts";
import { portable } from "../../../sql/quote.ts";
import { defaultTraits } from "./defaults.ts";
import { describedMembers } from "./members.ts";
import { Routines } from "./routines.ts";
import { SHAPE } from "./shape.ts";
import { RELATION_SIZE } from "./size.ts";
import type { TableInfo } from "./table.ts";
import tablesSql from "./tables.sql?raw";

const TABLES = withKeys(tablesSql)
  .replace(":shape", () => SHAPE)
  .replace(":size", () => RELATION_SIZE);

/** `names` are OIDs, or quoted names as a statement would resolve them. */
export function tablesStatement(names: readonly string[]): Statement {
  return { isSlowToPlan: true, ...catalogQuery(TABLES, [names]) };
}

/** The catalog's expressions are printed under our settings, and read again under the session's. */
function withPortableSql(field: string, value: unknown): unknown {
  if (typeof value !== "string" || !["expression", "predicate", "bound"].includes(field)) return value;
  return value.replace(/(?:"[^"]*")+|(?:'[^']*')+/g, (quoted) => (quoted.startsWith("'") ? portable(quoted) : quoted));
}

/** The tables that one preview has read so far. */
export class Catalog {
  readonly #tables = new Map<string, TableInfo>();

  constructor(
    readonly tx: TransactionScope,
    readonly routines = new Routines(),
  ) {}

  find(oid: string): TableInfo | undefined {
    return this.#tables.get(oid);
  }

  get(oid: string): TableInfo {
    return this.find(oid) as TableInfo;
  }

  take(reply: Reply): TableInfo[] {
    const json = reply.json.toString();
    const tables = (JSON.parse(json, json.includes("\\\\") ? withPortableSql : undefined) as TableInfo[]).map(
      (table) => ({
        ...table,
        members: describedMembers(table),
        columns: table.columns.map((column) => ({ ...column, ...defaultTraits(column, this.routines) })),
      }),
    );
    for (const table of tables) this.#tables.set(table.oid, table);
    return tables;
  }

  /** Sends the statements, and in the same round trip reads the tables that the next one will need. */
  async sendAndLoad(statements: readonly Statement[], oids: readonly string[]): Promise<Reply[]> {
    const missing = oids.filter((oid) => !this.#tables.has(oid));
    if (missing.length === 0) return this.tx.send(statements);
    const [tables, ...replies] = await this.tx.send([tablesStatement(missing), ...statements]);
    this.take(tables);
    return replies;
  }
}
