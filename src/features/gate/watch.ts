import { setTimeout as sleep } from "node:timers/promises";
import type { Cli } from "../../frontends/cli/cli.ts";
import { decide } from "../../proposals/policy.ts";
import { loadPolicyFile } from "../../proposals/policy-file.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Decision } from "../../protocol/policy.ts";
import { eachPending, refuseReadOnly } from "./each-pending.ts";
import type { Pending } from "./replies.ts";

interface WatchOptions {
  readonly policy: string;
  readonly environment?: string;
  readonly once?: boolean;
}

const POLL_MS = 500;
const RETRY_MS = 2000;
const ACTIONS = { allow: "approve", deny: "deny", admin_approval: "hold" } as const;

/** Judges each new proposal once, and prints the decision. It outlasts a restart of the server. */
export async function watch(options: WatchOptions, cli: Cli): Promise<void> {
  refuseReadOnly(cli, "watch");
  await loadPolicyFile(options.policy);
  const { signal } = cli.shutdown;
  let hasConnected = false;

  while (!signal.aborted) {
    let decided: Frame | undefined;
    const failure = await eachPending(cli, true, async (pending) => {
      const { decision, because = "no reason was given" } = await judge(pending, options);
      const reason = `policy${options.environment ? ` (${options.environment})` : ""}: ${because}`;
      decided = await cli.send({ code: "gate", action: ACTIONS[decision], proposal: pending.proposal, reason });
      return hasCode(decided, "invalid_request") ? "stop" : undefined;
    });
    if (failure && signal.aborted) return;
    if (failure) await cli.print(failure);
    if (options.once || hasCode(decided, "invalid_request")) return;
    hasConnected ||= !failure || decided !== undefined;
    if (failure && (!hasConnected || hasCode(failure, "gate_refused"))) return;
    // A failure that it has outlasted is not how it ends.
    if (!failure) process.exitCode = 0;
    await sleep(failure ? RETRY_MS : POLL_MS, undefined, { signal }).catch(() => {});
  }
}

async function judge({ effect }: Pending, { policy, environment }: WatchOptions): Promise<Decision> {
  if (effect.kind === "postgres.write") return decide([policy], effect, environment);
  return { decision: "admin_approval", because: `a policy has no rule for ${effect.command}` };
}

function hasCode(frame: Frame | undefined, code: string): boolean {
  return frame?.code === "error" && frame.error_code === code;
}
