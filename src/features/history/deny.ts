import type { LocalContext } from "../../core/context.ts";
import type { DenialFrame } from "../../proposals/frames.ts";
import { Failure } from "../../protocol/errors.ts";
import { queueOf } from "../previews/approve.ts";
import type { DenyInputs } from "./inputs.ts";

/** It needs no terminal, since a denial can only keep a write from happening. */
export async function denyHeld({ proposal, reason }: DenyInputs, context: LocalContext): Promise<DenialFrame> {
  if (context.caller.readOnly) throw new Failure("invalid_request", "afpsql-readonly can't deny a write");
  return (await queueOf(context)).deny(proposal, reason);
}
