import type { Emit } from "../output/emitter.ts";
import type { Log } from "../output/log.ts";
import type { ConnectionFlags } from "../protocol/connection-flags.ts";
import type { Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Options } from "../protocol/options.ts";
import type { Origin, Request } from "./request.ts";

/** What a front end fixes for all of its sessions. */
export interface Host {
  readonly origin: Origin;
  /** The process ends after one command. */
  readonly isOneShot?: boolean;
  readonly log?: Log;
  /** The front end's own defaults, which a profile's limits override. */
  readonly builtIn?: Partial<Options>;
  /** Present in a server: the logins and roles that its callers' statements run as. */
  readonly callerRoles?: ReadonlySet<string>;
  /** Present if requests run on a server. */
  readonly remote?: Remote;
}

export interface Remote {
  /** Gives the terminal frame, or throws if there is none. `flags` are the session's. */
  run(request: Request, call: Call, flags: ConnectionFlags): Promise<Frame>;
  close(): void;
}

export interface Call {
  /** Identifies the request in log frames. */
  readonly id?: string;
  /** The front end's options, under those of the request. */
  readonly defaults?: Partial<Options>;
  /** In place of the host's, where several front ends share a session. */
  readonly builtIn?: Partial<Options>;
  readonly signal?: AbortSignal;
  /** Takes the frames that come before the terminal one. */
  readonly emit?: Emit;
  /** Asked when the request's turn comes. A returned promise holds it back, so that replies don't pile up unread. */
  readonly room?: () => Promise<void> | undefined;
  /**
   * Asked of the terminal frame of a request that ran, before the next one starts. If the answer is no, the request's
   * work is taken out of the explicit transaction. It must not throw.
   */
  readonly accepts?: (frame: Frame) => boolean;
  /** The request only reads, whatever its permission. */
  readonly readsOnly?: boolean;
  /** The request ends with this when its turn comes. */
  readonly refusal?: Failure;
}
