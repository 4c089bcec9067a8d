import { type Host, SessionQueue } from "../../core/session-queue.ts";
import type { Request } from "../../core/sql-inputs.ts";
import { commitRefusal } from "../../features/gate/profile.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Options, Permission } from "../../protocol/options.ts";

/** Leaves room in a reply of 32 KB for the columns and the note of what was cut. */
const ROW_BYTES = 30_000;

/** What the operator fixes at start-up. No tool has an argument for any of it. */
export interface Terms {
  readonly options: Partial<Options>;
  readonly policy?: string;
  readonly environment?: string;
  readonly max_rows?: number;
  readonly ttl_ms?: number;
}

/** One database that the server offers. */
export class Source {
  /** The operator's permission, if it lets `apply` write here. Every other request only reads. */
  writePermission: Permission | undefined;
  /** Undefined until the database has said, and false under a profile that bars the gate's commits. */
  isGateAgent: boolean | undefined;
  /** The size that the rows of a reply may have. */
  rowBytes = ROW_BYTES;
  readonly queue: SessionQueue;
  readonly defaults: Partial<Options>;

  constructor(
    readonly name: string,
    flags: ConnectionFlags,
    readonly terms: Terms,
    { env, log, readOnly }: Host,
  ) {
    this.queue = new SessionQueue(name, flags, {
      env,
      log,
      readOnly,
      builtIn: { rows: "arrays", inline_max_bytes: ROW_BYTES },
    });
    this.defaults = { ...terms.options, permission: undefined };
  }

  run(request: Request, signal?: AbortSignal): Promise<Frame> {
    return this.queue.run(request, { defaults: this.defaults, signal });
  }

  /** Learns what the flags and the profile come to, without connecting. The frame is an error if they are refused. */
  settle(permission?: Permission): Promise<Frame> {
    const call = { defaults: { ...this.defaults, permission } };
    return this.queue.perform({ code: "session_info" }, call, async (context) => {
      const { guard, options } = context;
      this.rowBytes = options.inline_max_bytes;
      if (guard.access === "write") this.writePermission = permission;
      if (commitRefusal(context)) this.isGateAgent = false;
      return { code: "pong" };
    });
  }

  async askGate(signal: AbortSignal): Promise<void> {
    const frame = await this.run({ code: "gate", action: "whoami" }, signal);
    const wasUnreachable = frame.code === "error" && /^connect|^cancelled/.test(frame.error_code);
    if (!wasUnreachable) this.isGateAgent = frame.code === "gate";
  }
}
