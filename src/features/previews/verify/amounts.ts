// A counter that a trigger keeps may move at any moment. It is held to the amount that was shown, or no approval would last.
import type { Warning } from "../../../protocol/effect.ts";
import type { AnyDelta } from "../changes/delta.ts";
import type { Cell } from "../queries/sql-text.ts";
import { columnOf, identityColumns, reportedName } from "../tables/table.ts";
import { isByTrigger } from "./actual.ts";

const EXACT_NUMBER_TYPE = /^(int[248]|numeric)$/;
const DECIMAL = /^(-?\d+)(?:\.(\d+))?$/;

/** The columns of a trigger's update that may be counters or totals. */
export function counterColumns(delta: AnyDelta): string[] {
  const { table, operation, written, deferred } = delta;
  if (operation !== "update" || !isByTrigger(delta) || table.key.length === 0) return [];
  const others = [...identityColumns(table), ...deferred];
  return written.filter((name) => !others.includes(name) && EXACT_NUMBER_TYPE.test(columnOf(table, name).plain.name));
}

/** A text that is the same for equal differences. Undefined unless both values are finite. */
export function amountBetween(before: Cell, after: Cell): string | undefined {
  const [from, to] = [DECIMAL.exec(before ?? ""), DECIMAL.exec(after ?? "")];
  if (!from || !to) return undefined;
  const scale = Math.max(from[2]?.length ?? 0, to[2]?.length ?? 0);
  const units = ([, whole, fraction = ""]: RegExpExecArray): bigint => BigInt(whole + fraction.padEnd(scale, "0"));
  return `${units(to) - units(from)}e-${scale}`;
}

export const counterWarnings = (deltas: readonly AnyDelta[]): Warning[] =>
  deltas.flatMap((delta) =>
    counterColumns(delta).map((name) => ({
      code: "counter",
      message: `${name} of ${reportedName(delta.table)} will change by the amount shown, from its value at the apply`,
    })),
  );
