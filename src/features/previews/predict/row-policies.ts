// Tries new rows against the row-level policies that will judge their insert.
import { rowsOf, type TransactionScope } from "../../../db/statement.ts";
import { INSUFFICIENT_PRIVILEGE, SqlError } from "../../../protocol/errors.ts";
import { ident } from "../../../sql/quote.ts";
import type { TableDelta } from "../changes/delta.ts";
import { isPredictable, sideEffectsOf } from "../changes/side-effects.ts";
import { setLocally } from "../queries/settings.ts";
import { bound } from "../queries/sql-text.ts";
import type { InsertPolicy } from "../tables/table.ts";
import { knows, newRows } from "./constraints/check.ts";

/** A row needs one of the permissive policies, which have no name in the error, and then each restrictive one. */
function requirementsOf(
  policies: readonly InsertPolicy[],
): (Omit<InsertPolicy, "name" | "isPermissive"> & { name?: string })[] {
  const permissive = policies.filter(({ isPermissive }) => isPermissive);
  const any = {
    expression: permissive.map(({ expression }) => `(${expression})`).join(" or ") || "false",
    columns: permissive.flatMap(({ columns }) => columns),
  };
  return [any, ...policies.filter(({ isPermissive }) => !isPermissive)];
}

function mayBeAltered(delta: TableDelta): boolean {
  const { triggers, rules } = sideEffectsOf([delta]);
  return !isPredictable({ rules, triggers: triggers.filter(({ before }) => before) });
}

/** Throws PostgreSQL's error for a row that is certain to be rejected. It takes a round trip only under such policies. */
export async function checkInsertPolicies(tx: TransactionScope, deltas: readonly TableDelta[]): Promise<void> {
  const checks = deltas.flatMap((delta) => {
    const { table, operation, rows } = delta;
    if (!table.insertPolicies || operation !== "insert" || rows.length === 0 || mayBeAltered(delta)) return [];
    const required = requirementsOf(table.insertPolicies).filter(({ columns }) => knows(delta, columns));
    if (required.length === 0) return [];
    const cases = required.map(({ expression }, at) => `when (${expression}) is not true then ${at}`);
    const columns = [...new Set(required.flatMap((each) => each.columns))];
    const statement = bound((bindings) => {
      const from = columns.length > 0 ? `from ${newRows(bindings, [delta], columns)} ${ident(table.name)}` : "";
      return `select * from (select case ${cases.join(" ")} end as broken ${from}) tried where broken is not null limit 1`;
    });
    return { table, required, statement };
  });
  if (checks.length === 0) return;
  // What a policy reads is under policies too.
  const [, ...replies] = await tx.send([
    setLocally({ row_security: "on" }),
    ...checks.map(({ statement }) => statement),
    setLocally({ row_security: "off" }),
  ]);
  for (const [at, { table, required }] of checks.entries()) {
    const [found] = replies.slice(at, at + 1).flatMap((reply) => rowsOf<{ broken: number }>(reply));
    if (!found) continue;
    const name = required[found.broken]?.name;
    const message = `new row violates row-level security policy ${name ? `"${name}" ` : ""}for table "${table.name}"`;
    throw new RejectedRow({ sqlstate: INSUFFICIENT_PRIVILEGE, message });
  }
}

/** Unlike the server's errors about policies during a preview, this is the one that the write would give. */
export class RejectedRow extends SqlError {}
