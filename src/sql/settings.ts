import type { Node, VariableSetStmt } from "libpg-query";
import { as, textOf } from "./parser.ts";

export const isTrue = (value: string | undefined): boolean => /^(on|true|yes|1)$/i.test(value ?? "");

/** With other values the server and our parser would read different statements from the same bytes. */
const PINNED: ReadonlyMap<string, (value: string | undefined) => boolean> = new Map([
  ["client_encoding", (value: string | undefined) => /^(utf-?8|unicode)$/i.test(value ?? "")],
  ["standard_conforming_strings", isTrue],
]);

/** The only value that a read may give each of these, as the server shows it. */
export const GUARDED_SETTINGS: ReadonlyMap<string, string> = new Map([
  ["client_encoding", "UTF8"],
  ["standard_conforming_strings", "on"],
  ["transaction_read_only", "on"],
  ["default_transaction_read_only", "on"],
]);

export const isPinnedSetting = (name: string): boolean => PINNED.has(name);
export const isReadOnlySwitch = (name: string): boolean => /^(default_)?transaction_read_only$/.test(name);

/** Whether a list of transaction modes, as in BEGIN or SET TRANSACTION, says READ ONLY; undefined if it doesn't say. */
export function readOnlyMode(modes: readonly Node[] = []): boolean | undefined {
  const mode = modeOf(modes, "transaction_read_only");
  return mode === undefined ? undefined : isTrue(mode);
}

export function modeOf(modes: readonly Node[], name: string): string | undefined {
  return textOf(modes.map((mode) => as("DefElem", mode)).findLast((mode) => mode?.defname === name)?.arg);
}

export function breaksPin(set: VariableSetStmt): boolean {
  const accepts = PINNED.get(set.name?.toLowerCase() ?? "");
  return accepts !== undefined && set.kind === "VAR_SET_VALUE" && !accepts(textOf(set.args?.[0]));
}

export function liftsReadOnly(set: VariableSetStmt): boolean {
  if (set.kind === "VAR_SET_MULTI") return readOnlyMode(set.args) === false;
  return isReadOnlySwitch(set.name?.toLowerCase() ?? "") && !isTrue(textOf(set.args?.[0]));
}
