import type { Client } from "pg";
import type { Access, Limits, TransportKind } from "../protocol/options.ts";
import type { PrivacyRules } from "../protocol/privacy-rules.ts";
import type { ProfileBinding } from "../protocol/profile-binding.ts";

/** Everything that a session's flags, profile and environment come to. */
export interface Destination {
  readonly target: Target;
  /** Where previews read, if not on `target`. */
  readonly readTarget?: Target;
  /** The profile's name. */
  readonly profile?: string;
  /** The profile's limits, which stand in for the built-in defaults. */
  readonly limits?: Partial<Limits>;
  /** The highest access that the profile allows. */
  readonly ceiling?: Access;
  /** The absolute path of the profile's policy. With one, writes go through preview and apply only. */
  readonly policy?: string;
  readonly environment?: string;
  /** Patterns for the functions that a read may call whatever they do. */
  readonly trustedFunctions?: readonly string[];
  /** The absolute path of its named actions, and whether they are all that it offers. */
  readonly actions?: { readonly path: string; readonly isOnly: boolean };
  /** Absent if nothing is private. */
  readonly rules?: PrivacyRules;
  /** Those of `rules` that the caller can't leave out. Absent unless it has added others. */
  readonly lastingRules?: PrivacyRules;
}

/** Names a database without any secret. */
export interface Endpoint {
  readonly database?: string;
  readonly user?: string;
  readonly host?: string;
  readonly port?: number;
}

/** A database that can be connected to. Making one opens nothing. */
export interface Target {
  readonly transport: TransportKind;
  readonly endpoint: Endpoint;
  /** The SSH host and the container from which the endpoint is reached. */
  readonly via?: { readonly ssh?: string; readonly container?: string };
  /** The role and settings that no statement may change. */
  readonly binding?: ProfileBinding;
  /** The names of libpq's PG* variables that supplied a setting. */
  readonly libpqVariables: readonly string[];
  /** Rejects with `connect_failed`, or with `cancelled` once the signal is aborted. */
  open(signal?: AbortSignal): Promise<Link>;
  /** As `open`, for a connection that is kept for later commands. Undefined if none can be. */
  borrow?(signal?: AbortSignal): Promise<Link | undefined>;
  /** Present if afpsql starts the database itself. Starts it, or waits for the start that is under way. */
  start?(signal: AbortSignal): Promise<void>;
}

export interface LinkListener {
  /** The chunk is the listener's to keep. */
  data(chunk: Buffer): void;
  /** Called once, when the link has ended for any reason. */
  closed(cause?: Error): void;
}

/** An authenticated, idle backend. */
export interface Link {
  /** The host that answered, where several were given. */
  readonly endpoint: Endpoint;
  /** The process id in the cancel key. A proxy that makes up its own key has another than pg_backend_pid(). */
  readonly processId: number;
  /** Our end of the TCP connection, which the server sees too if nothing stands between. */
  readonly localPort?: number;
  /** The server's settings that the connection string names. A proxy may have dropped them from the start-up message. */
  readonly settings: Readonly<Record<string, string>>;
  /** Logs in once more at the address that answered. Absent where there is no server, as in the demo. */
  readonly openAnother?: (signal: AbortSignal) => Promise<Link>;
  /** Present if the link is borrowed. */
  readonly kept?: {
    /** A query that fails if a new login would differ from this one. Absent right after the login. */
    readonly freshnessCheck?: string;
    /** Ends the link so that it is not lent again. */
    spoil(): void;
  };
  /** The backend can't wait for more of a round trip that it has begun, as in the demo. */
  readonly takesWholeRoundTrips?: boolean;
  /** The settings that the server reported during start-up, such as server_version and DateStyle. */
  readonly parameters: ReadonlyMap<string, string>;
  /** The client that authenticated. After `listen` it sees only the bytes given to `forward`. */
  readonly client: Client;
  /** Takes the incoming bytes away from the client. */
  listen(listener: LinkListener): void;
  forward(bytes: Buffer): void;
  write(bytes: Buffer): void;
  /** Resolves once there is room for more writes, or the link has ended. */
  drained(): Promise<void>;
  pause(): void;
  resume(): void;
  /** Sends a cancel request over the same transport and TLS, and resolves once the other end has hung up. */
  cancel(signal: AbortSignal): Promise<void>;
  /** Says goodbye if it can and releases the socket and any child process, without waiting for the server. */
  close(): void;
}
