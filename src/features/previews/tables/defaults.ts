// Decides whether a column's default is evaluated by the preview or left to the apply.

import type { DefaultTraits } from "./default-traits.ts";
import { type Dependency, type Routines, spelledIn } from "./routines.ts";
import type { TableColumn } from "./table.ts";

const STRING = /(?:'[^']*')+/g;
/** As a text that is cast at each insert. A constant of a date type is fixed when the default is set. */
const CLOCK_TEXT = /'\s*(now|today|tomorrow|yesterday)\b[^']*'::[^)]*\)::/i;
/** The session's settings could change how these constants are read back. */
const FRAGILE_CONSTANT = /[{,]NULL[,}]|'::(pg_catalog\.)?xml/;

export function defaultTraits(
  { expression, calls, identity, generated }: TableColumn,
  routines: Routines,
): DefaultTraits {
  if (expression === null || generated) return { defers: identity, canEstimate: false, mayWrite: false, dependsOn: [] };
  const dependsOn: Dependency[] = [
    ...spelledIn(expression.replace(STRING, "")),
    ...(CLOCK_TEXT.test(expression) ? (["clock"] as const) : []),
    // Only the defaults of a statement's own tables are followed into their functions.
    ...calls.flatMap(({ name }): Dependency[] => (routines.knows(name) ? routines.ofCall(name) : ["writes"])),
  ];
  const mayWrite = calls.some((call) => call.mayWrite);
  const defers =
    dependsOn.some((each) => each === "clock" || each === "session" || each === "writes") ||
    mayWrite ||
    FRAGILE_CONSTANT.test(expression);
  return {
    defers,
    canEstimate: defers && !dependsOn.includes("writes") && !dependsOn.includes("chance"),
    mayWrite,
    dependsOn,
  };
}
