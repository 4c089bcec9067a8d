import type { Context } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, commandLine } from "../../protocol/hint.ts";

/** Why the session's profile lets no proposal be committed, whatever the gate would say. */
export function commitRefusal({ profileCeiling, destination }: Context): Failure | undefined {
  if (profileCeiling === "read") {
    return new Failure("invalid_request", "this profile allows only reading, so it can't commit through the gate", {
      hint: 'An agent\'s profile needs max_permission = "write".',
    });
  }
  if (destination.policy) {
    return new Failure(
      "policy_denied",
      "this profile has a policy, so it takes writes only through preview and apply",
      {
        hint: advice`An agent's profile has no policy: \`${commandLine("gate watch")}\` applies one to its proposals.`,
      },
    );
  }
  return undefined;
}
