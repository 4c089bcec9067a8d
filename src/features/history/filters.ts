// From what a caller typed to the tests that an entry must pass.

import type { Context } from "../../core/context.ts";
import { jsonInput } from "../../core/json-input.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import type { WantedKey } from "../../proposals/history/keys.ts";
import { type ChangeOrigin, isOwnChange } from "../../proposals/own-changes.ts";
import { isMadeAt, targetOf } from "../../proposals/target.ts";
import { UNIT_MS } from "../../protocol/durations.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Json } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { readingsOf } from "../../sql/names.ts";

/**
 * A server's callers don't own its store, so each sees only what was done through its own profile and database.
 * So does a caller who has only actions, or a pipe that was started under a profile.
 * And no profile sees what was done as another role or tenant.
 */
export function visibleTo({ caller, destination, flags }: Context): (target?: WriteTarget) => boolean {
  const here = targetOf(destination);
  const isConfined = caller.stateless || destination.actions?.isOnly || flags.startedUnder !== undefined;
  return (target) =>
    (here.profile === undefined || target?.binding === here.binding) && (!isConfined || isMadeAt(target, here));
}

/** Where only actions are offered, what raw SQL or other actions once did is for approvers alone to see. */
export async function isOnOffer(context: Context, origin: ChangeOrigin): Promise<boolean> {
  const { caller, destination } = context;
  if (!destination.actions?.isOnly || caller.principal?.role === "approver") return true;
  return isOwnChange(await context.store(), origin, destination);
}

/**
 * A request that was refused has its tables as its SQL named them, perhaps without a schema. Without a `target`, a
 * table of any database passes.
 */
export function tableTest(given: string | undefined): (table: string, target?: WriteTarget) => boolean {
  if (given === undefined) return () => true;
  const readings = readingsOf(given);
  return (table, target) =>
    readings.some(({ database, schema, name }) => {
      if (database && target && database !== target.database) return false;
      if (!schema) return table === name || table.endsWith(`.${name}`);
      return table === `${schema}.${name}` || (table === name && !name.includes("."));
    });
}

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|([+-]\d\d):?(\d\d)?)?)?$/;

/** Without a zone it is UTC, as the history's own times are. */
export function momentOf(name: string, text: string): Date {
  const [, count, unit = ""] = /^(\d{1,4})([smhdw])$/.exec(text) ?? [];
  if (count) return new Date(Date.now() - Number(count) * (UNIT_MS[unit] as number));
  const [, day = "", clock = "00:00", hours, minutes = "00"] = ISO_TIME.exec(text) ?? [];
  const time = new Date(`${day}T${clock}${hours ? `${hours}:${minutes}` : "Z"}`);
  // Date takes 30 February for a day in March.
  if (time.toJSON() && new Date(day).toJSON().startsWith(day)) return time;
  throw new Failure("invalid_request", `${name} is not a time: ${JSON.stringify(text.slice(0, 40))}`, {
    hint: "Give a date such as 2025-03-05, a time such as 2025-03-05T08:00Z, or a span such as 12h or 30d.",
  });
}

export function wantedKey(given: Json): WantedKey {
  const key = jsonInput("key", given);
  const isScalar = (value: Json): boolean => typeof value !== "object" || value instanceof RawJson;
  if (isScalar(key)) return String(key);
  const members = key === null || Array.isArray(key) ? [] : Object.entries(key);
  if (members.length > 0 && members.every(([, value]) => isScalar(value))) {
    return new Map(members.map(([name, value]) => [name, String(value)]));
  }
  throw new Failure("invalid_request", "key must give a string, a number or a boolean for each column that it names", {
    hint: `For example, {"id":7}.`,
  });
}
