import type { Context } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import { INSPECT_ACTIONS, INSPECT_SIGNATURES, type InspectRequest } from "../../protocol/families/inspect.ts";
import type { Frame } from "../../protocol/frames.ts";
import { joins } from "./joins.ts";
import { listing } from "./listing.ts";
import { table } from "./table.ts";

/** Several times the longest quoted, qualified name. */
const MAX_TEXT_LENGTH = 1000;

const FIELDS = new Set(Object.values(INSPECT_SIGNATURES).flatMap(({ needs = [], takes = [] }) => [...needs, ...takes]));

export async function inspect(request: InspectRequest, context: Context): Promise<Frame> {
  const fault = faultOf(request);
  if (fault) throw new Failure("invalid_request", fault);
  const { action } = request;
  if (action === "table") return table(request, context);
  return action === "joins" ? joins(request, context) : listing(action, request, context);
}

function faultOf(request: InspectRequest): string | undefined {
  const { action } = request;
  if (!INSPECT_ACTIONS.includes(action)) return `action is one of ${INSPECT_ACTIONS.join(", ")}`;
  const { needs = [], takes = [] } = INSPECT_SIGNATURES[action];
  const accepted = [...needs, ...takes];
  for (const field of FIELDS) {
    const value = request[field];
    if (value === undefined || value === false) {
      if (needs.includes(field)) return `inspect ${action} needs ${field}`;
    } else if (!accepted.includes(field)) {
      return `inspect ${action} takes ${accepted.join(", ") || "no fields"}, not ${field}`;
    } else if (typeof value === "string") {
      if (value.trim() === "") return `${field} is empty`;
      if (value.length > MAX_TEXT_LENGTH) return `${field} is longer than the limit of ${MAX_TEXT_LENGTH} characters`;
      if (value.includes("\0") || !value.isWellFormed())
        return `${field} holds a character that PostgreSQL can't store`;
    }
  }
  return request.schema && request.all_schemas ? "give schema or all_schemas, not both" : undefined;
}
