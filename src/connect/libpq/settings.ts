// Turns libpq's keywords into checked settings, with libpq's defaults.
import { isIP } from "node:net";
import { userInfo } from "node:os";
import { advice, flag, sentences } from "../../protocol/hint.ts";
import { type Limits, overlay } from "../../protocol/options.ts";
import { badSetting } from "../failures.ts";
import { libpqFile } from "../files.ts";
import { choice, duration, integer, type Keyword, type Keywords, SERVER_SETTINGS } from "./keywords.ts";
import { type AuthRules, authRules, type TlsSettings, tlsSettings } from "./security.ts";

const DEFAULT_PORT = 5432;
const DEFAULT_TIMEOUT_S = 10;
const DEFAULT_KEEPALIVE_S = 60;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const SESSION_ATTRS = [
  "any",
  "read-write",
  "read-only",
  "primary",
  "standby",
  "prefer-standby",
  "prefer-primary",
] as const;
export type SessionAttrs = (typeof SESSION_ATTRS)[number];

export interface ServerAddress {
  /** A name, an address or a socket's folder. Certificates and the password file are matched against it. */
  readonly host: string;
  /** Where to connect, in place of looking `host` up. */
  readonly hostaddr?: string;
  readonly port: number;
}

export interface PasswordCommand {
  readonly words: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  /** Where it runs, if not in our own folder. */
  readonly folder?: string;
}

export interface ConnectionSettings {
  readonly servers: readonly ServerAddress[];
  readonly shuffle: boolean;
  readonly sessionAttrs: SessionAttrs;
  /** The fields of the start-up message. */
  readonly startup: { readonly user: string; readonly database: string; readonly [name: string]: string };
  /** The server's settings that the connection string names by keys of their own. */
  readonly session: Readonly<Record<string, string>>;
  readonly password?: string;
  /** Takes the place of `password` and `passfile`. */
  readonly passwordCommand?: PasswordCommand;
  readonly passfile: string;
  /** For each address that is tried. Zero waits for ever. */
  readonly timeoutMs: number;
  /** The idle time before TCP probes the server. Zero turns that off. */
  readonly keepAliveMs: number;
  readonly tls: TlsSettings;
  readonly auth: AuthRules;
}

/** Settings that libpq has and we lack, with the values that ask for nothing. */
const UNSUPPORTED: readonly (readonly [Keyword, RegExp, string])[] = [
  ["gssencmode", /^(disable|prefer)$/, "GSSAPI encryption is not available: use sslmode=verify-full."],
  ["sslcertmode", /^(disable|allow)$/, "Node can't tell whether the server asked for the certificate: use allow."],
  ["requirepeer", /^$/, "Node can't read a socket's peer: keep the socket in a folder that only the server can write."],
  ["replication", /^(0|off|false|no)$/i, "Replication connections take no ordinary queries: leave it out."],
  ["min_protocol_version", /^3\.0$/, "afpsql speaks protocol 3.0."],
  ["scram_client_key", /^$/, "Give the password."],
  ["scram_server_key", /^$/, "Give the password."],
];

export function portNumber(value: string | number, what: string): number {
  const port = /^\s*\+?\d+\s*$/.test(`${value}`) ? Number(value) : 0;
  if (port < 1 || port > 65_535) throw badSetting(`invalid ${what}`, "Use a number from 1 to 65535.");
  return port;
}

function serversOf(keywords: Keywords, defaultHost: () => string): ServerAddress[] {
  const [hosts = [], addresses = [], ports = []] = [keywords.host, keywords.hostaddr, keywords.port].map((list) =>
    list ? list.split(",") : [],
  );
  const count = addresses.length || hosts.length || 1;
  if (hosts.length > 0 && hosts.length !== count) {
    throw badSetting(`could not match ${hosts.length} host names to ${count} hostaddr values`);
  }
  if (ports.length > 1 && ports.length !== count) {
    throw badSetting(`could not match ${ports.length} port numbers to ${count} hosts`);
  }
  return Array.from({ length: count }, (_, index) => {
    const hostaddr = addresses[index] || undefined;
    const host = hosts[index] || hostaddr || defaultHost();
    if (hostaddr && !isIP(hostaddr)) throw badSetting("invalid hostaddr", "Use a numeric IPv4 or IPv6 address.");
    if (!/^([/@].*|[\w:][\w.:%-]*)$/.test(host)) {
      throw badSetting(
        "invalid host",
        sentences(
          "Give a name, an address or a socket's folder, with no quotes or comment around it.",
          advice`A URI goes in ${flag("dsn_secret")}.`,
        ),
      );
    }
    return { host, hostaddr, port: portNumber(ports[ports.length > 1 ? index : 0] || DEFAULT_PORT, "port") };
  });
}

function loginName(): string {
  try {
    return userInfo().username;
  } catch {
    throw badSetting(
      "no role is named, and this process's user has no login name",
      advice`Name one with ${flag("user")}.`,
    );
  }
}

function startupOf(keywords: Keywords, env: NodeJS.ProcessEnv): ConnectionSettings["startup"] {
  const user = keywords.user || loginName();
  const database = keywords.dbname || user;
  if (`${user} ${database}`.includes("://")) {
    throw badSetting(
      "a URI stands where a role or a database's name should",
      advice`Give it with ${flag("dsn_secret")}.`,
    );
  }
  const session = { options: keywords.options, timezone: env.PGTZ, datestyle: env.PGDATESTYLE, geqo: env.PGGEQO };
  return {
    user,
    database,
    application_name: keywords.application_name || keywords.fallback_application_name || "afpsql",
    ...Object.fromEntries(Object.entries(session).filter(([, value]) => value && value.toLowerCase() !== "default")),
  };
}

function sessionOf(keywords: Keywords): ConnectionSettings["session"] {
  return Object.fromEntries(SERVER_SETTINGS.flatMap((name) => (keywords[name] ? [[name, keywords[name]]] : [])));
}

/** The timeouts of a connection string. Each request sets its own, so they must stand in for our defaults. */
export function limitsOf(keywords: Keywords): Partial<Limits> {
  const limits = {
    statement_timeout_ms: duration(keywords, "statement_timeout") ?? duration(keywords, "query_timeout"),
    lock_timeout_ms: duration(keywords, "lock_timeout"),
  };
  return overlay<Partial<Limits>>({}, limits);
}

const milliseconds = (seconds: number): number => Math.min(Math.max(seconds, 0) * 1000, LONGEST_TIMER_MS);

export function connectionSettings(
  keywords: Keywords,
  env: NodeJS.ProcessEnv,
  defaultHost: () => string,
): ConnectionSettings {
  for (const [name, value] of Object.entries(keywords)) {
    // It would end the field early, and the server would read the rest as further settings.
    if (value.includes("\0")) throw badSetting(`${name} contains a NUL character`);
  }
  for (const [name, harmless, hint] of UNSUPPORTED) {
    const value = keywords[name];
    if (value && !harmless.test(value)) throw badSetting(`this ${name} setting is not supported`, hint);
  }
  const keepAliveS = integer(keywords, "keepalives_idle") || DEFAULT_KEEPALIVE_S;
  return {
    servers: serversOf(keywords, defaultHost),
    shuffle: choice(keywords, "load_balance_hosts", ["disable", "random"]) === "random",
    sessionAttrs: choice(keywords, "target_session_attrs", SESSION_ATTRS) ?? "any",
    startup: startupOf(keywords, env),
    session: sessionOf(keywords),
    password: keywords.password || undefined,
    passfile: keywords.passfile || libpqFile(env, ".pgpass", "pgpass.conf"),
    timeoutMs: milliseconds(integer(keywords, "connect_timeout") ?? DEFAULT_TIMEOUT_S),
    keepAliveMs: integer(keywords, "keepalives") === 0 ? 0 : milliseconds(keepAliveS),
    tls: tlsSettings(keywords, env),
    auth: authRules(keywords),
  };
}
