import type { DatabaseError } from "pg";
import { Failure, type FailureFields } from "../protocol/errors.ts";
import { advice, commandLine, flag, type Hint } from "../protocol/hint.ts";

/** Each `reason` of a `connect_failed` frame, and whether the same settings may work later or on another host. */
const TRANSIENT = {
  dns: true,
  refused: true,
  timeout: true,
  network: true,
  unavailable: true,
  too_many_connections: true,
  session_attrs: true,
  ssh: true,
  container: true,
  tls: false,
  password: false,
  authentication: false,
  missing_database: false,
  rejected: false,
  protocol: false,
} as const;
export type Reason = keyof typeof TRANSIENT;

export function badSetting(message: string, hint?: Hint): Failure {
  return new Failure("invalid_request", message, { hint });
}

export function connectFailed(reason: Reason, message: string, hint: Hint, fields?: FailureFields): Failure {
  return new Failure("connect_failed", message, { reason, retryable: TRANSIENT[reason], hint, ...fields });
}

export function notPostgres(): Failure {
  const hint = "Check the host and port: something else is listening there.";
  return connectFailed("protocol", "the reply is not PostgreSQL's protocol", hint);
}

export function closedEarly(): Failure {
  const hint = "Check that PostgreSQL is up behind this address, and read its log.";
  return connectFailed("network", "the server closed the connection during start-up", hint);
}

type Advice = readonly [reason: Reason, hint: Hint];

const BY_SQLSTATE: Readonly<Record<string, Advice>> = {
  "28P01": ["password", "Check the user and password; in a URI, percent-encode the password's @, / and %."],
  "28000": ["authentication", "Check the role's name, and that pg_hba.conf admits it from here with this sslmode."],
  "3D000": [
    "missing_database",
    advice`Check the database's name; list them with: ${commandLine("--dbname postgres inspect databases")}`,
  ],
  "42501": ["rejected", "Grant the role CONNECT on the database, or leave out the setting that it may not change."],
  "53300": ["too_many_connections", "Wait and retry, close idle sessions, or raise the connection limit."],
  "57P03": ["unavailable", "The server is starting, stopping or recovering: wait and retry."],
};

/** PgBouncer gives every refusal the sqlstate 08P01. These are the ones that PostgreSQL would have used. */
const POOLER_WORDS: readonly (readonly [words: string, sqlstate: string])[] = [
  ["authentication failed", "28P01"],
  ["no such database", "3D000"],
  ["no more connections", "53300"],
];

/** The server's own refusal. */
export function refusal({ code = "", message, detail, hint }: DatabaseError): Failure {
  const meant = code === "08P01" ? POOLER_WORDS.find(([words]) => message.includes(words))?.[1] : undefined;
  const [reason, advice] = BY_SQLSTATE[meant ?? code] ?? [
    "rejected",
    "Correct what the message names, or read the server's log.",
  ];
  return connectFailed(reason, message, hint ?? advice, { sqlstate: code, message, detail });
}

type Diagnosis = readonly [reason: Reason, message: string, hint: Hint];

const UNRESOLVED: Diagnosis = [
  "dns",
  "the host name could not be resolved (DNS)",
  "Check its spelling, and your DNS or VPN.",
];
const BY_ERRNO: Readonly<Record<string, Diagnosis>> = {
  ECONNREFUSED: ["refused", "connection refused", "Check the host and port, and that PostgreSQL is running there."],
  ENOENT: [
    "refused",
    "there is no such socket",
    advice`Start PostgreSQL, name a server with ${flag("dsn_secret")} or ${flag("host")}, or try ${flag("demo")}.`,
  ],
  EACCES: ["network", "permission denied", "Check the rights on the socket and its folder, or the firewall."],
  ETIMEDOUT: ["timeout", "the connection timed out", "Check the host and port, and any firewall or VPN on the way."],
};

/** Anything thrown while connecting, as a Failure. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const { code = "", message, reason, syscall } = error as NodeJS.ErrnoException & { reason?: string };
  if (code === "ECONNRESET" || code === "EPIPE") return closedEarly();
  // In TLS 1.3 the server judges a client's certificate after the handshake is over.
  if (code.startsWith("ERR_SSL_")) {
    return connectFailed("tls", `TLS: ${reason}`, "Check that the server trusts the authority behind sslcert.");
  }
  const other: Diagnosis =
    syscall === "getaddrinfo" ? UNRESOLVED : ["network", message, "Check the host, and the network on the way."];
  return connectFailed(...(BY_ERRNO[code] ?? other));
}
