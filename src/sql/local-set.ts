import { as, loadParser } from "./parser.ts";
import { ident } from "./quote.ts";

export interface LocalSet {
  /** The setting, in lower case. */
  readonly name: string;
  readonly sql: string;
}

/** The form in which pg_dump sets the search path. */
const SET_CONFIG = /^(\s*select\s+(?:pg_catalog\.)?set_config\(\s*'([\w.]+)'\s*,\s*'[^']*'\s*,)\s*false\s*\)[\s;]*$/i;

/** The same SET or RESET, lasting only to the end of its transaction; undefined if it has no such form. */
export async function localSetOf(sql: string): Promise<LocalSet | undefined> {
  const [, call, configured] = SET_CONFIG.exec(sql) ?? [];
  if (configured) return { name: configured.toLowerCase(), sql: `${call} true)` };

  const parser = await loadParser();
  const set = as("VariableSetStmt", parser.parse(sql)[0]?.stmt);
  if (!set?.name || set.kind === "VAR_SET_MULTI") return undefined;
  const name = set.name.toLowerCase();
  if (set.kind === "VAR_RESET") return { name, sql: `SET LOCAL ${ident(name)} TO DEFAULT` };

  const [verb, second, third] = parser.scan(sql).filter((token) => !token.tokenName.endsWith("COMMENT"));
  const isScope = second?.text.toLowerCase() === "session" && !/^(authorization|\.)$/i.test(third?.text ?? "");
  return { name, sql: `SET LOCAL ${Buffer.from(sql).subarray((isScope ? second : verb)?.end)}` };
}

export const asLocalSet = async (sql: string): Promise<string | undefined> => (await localSetOf(sql))?.sql;
