// The keywords that decide how a connection is encrypted and how it may authenticate.
import { existsSync } from "node:fs";
import type { SecureVersion } from "node:tls";
import { badSetting } from "../failures.ts";
import { libpqFile } from "../files.ts";
import { choice, type Keyword, type Keywords } from "./keywords.ts";

/** From the weakest to the strongest. */
const SSL_MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"] as const;
const TLS_VERSIONS = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"] as const;
const AUTH_METHODS = ["none", "password", "md5", "scram-sha-256", "gss", "sspi", "oauth"] as const;
export type AuthMethod = (typeof AUTH_METHODS)[number];

export interface TlsSettings {
  readonly mode: (typeof SSL_MODES)[number];
  /** Start TLS at once, without asking the server first. */
  readonly direct: boolean;
  readonly sni: boolean;
  readonly minVersion: SecureVersion;
  readonly maxVersion: SecureVersion;
  /** A path, or `system`. Absent if any certificate will do, whatever files exist. */
  readonly rootCert?: string;
  /** OpenSSL's own variables, which say where `system` is. */
  readonly systemRoots: { readonly file?: string; readonly folders?: string };
  readonly crl?: string;
  readonly crlFolder?: string;
  readonly cert?: string;
  readonly key: string;
  /** A PKCS #12 file, in place of `cert` and `key`. */
  readonly identity?: string;
  readonly keyPassword?: string;
}

export interface AuthRules {
  readonly channelBinding: "disable" | "prefer" | "require";
  readonly methods: readonly AuthMethod[];
}

export function demandsTls(sslmode: string | undefined): boolean {
  return SSL_MODES.indexOf(sslmode as TlsSettings["mode"]) >= SSL_MODES.indexOf("require");
}

function tlsVersion(keywords: Keywords, name: Keyword): SecureVersion | undefined {
  const value = keywords[name]?.replace(/^tlsv/i, "TLSv") || undefined;
  return choice({ [name]: value }, name, TLS_VERSIONS);
}

export function tlsSettings(keywords: Keywords, env: NodeJS.ProcessEnv): TlsSettings {
  // node-postgres's own mode.
  const noVerify = keywords.sslmode === "no-verify";
  const acceptsAny = noVerify || (keywords.sslaccept !== undefined && !keywords.sslmode?.startsWith("verify"));
  const system = keywords.sslrootcert === "system" && !acceptsAny;
  const mode = noVerify ? "require" : (choice(keywords, "sslmode", SSL_MODES) ?? (system ? "verify-full" : "prefer"));
  if (system && mode !== "verify-full") {
    throw badSetting(`sslmode=${mode} is too weak for sslrootcert=system`, "Use sslmode=verify-full.");
  }
  if (mode === "verify-full" && keywords.hostaddr && !keywords.host) {
    throw badSetting("sslmode=verify-full needs a host name to verify", "Give host as well as hostaddr.");
  }
  const direct = choice(keywords, "sslnegotiation", ["postgres", "direct"]) === "direct";
  if (direct && !demandsTls(mode)) {
    throw badSetting(`sslmode=${mode} is too weak for sslnegotiation=direct`, "Use sslmode=require or stronger.");
  }
  const minVersion = tlsVersion(keywords, "ssl_min_protocol_version") ?? "TLSv1.2";
  const maxVersion = tlsVersion(keywords, "ssl_max_protocol_version") ?? "TLSv1.3";
  if (minVersion > maxVersion) throw badSetting("ssl_min_protocol_version is above ssl_max_protocol_version");
  const standard = (file: string): string => libpqFile(env, `.postgresql/${file}`, file);
  return {
    mode,
    direct,
    sni: (keywords.sslsni ?? "1").startsWith("1"),
    minVersion,
    maxVersion,
    rootCert: acceptsAny ? undefined : keywords.sslrootcert || standard("root.crt"),
    systemRoots: { file: env.SSL_CERT_FILE, folders: env.SSL_CERT_DIR },
    crl: keywords.sslcrl || (keywords.sslcrldir ? undefined : [standard("root.crl")].find(existsSync)),
    crlFolder: keywords.sslcrldir || undefined,
    cert: keywords.sslcertmode === "disable" ? undefined : keywords.sslcert || standard("postgresql.crt"),
    key: keywords.sslkey || standard("postgresql.key"),
    identity: keywords.sslidentity,
    keyPassword: keywords.sslpassword,
  };
}

function allowedMethods(list: string | undefined): readonly AuthMethod[] {
  if (!list) return AUTH_METHODS;
  const negated = list.startsWith("!");
  const named = list.split(",").map((entry) => {
    if (entry.startsWith("!") !== negated) throw badSetting("require_auth mixes methods with and without !");
    return choice({ require_auth: entry.slice(negated ? 1 : 0) }, "require_auth", AUTH_METHODS);
  });
  return AUTH_METHODS.filter((method) => named.includes(method) !== negated);
}

export function authRules(keywords: Keywords): AuthRules {
  return {
    channelBinding: choice(keywords, "channel_binding", ["disable", "prefer", "require"]) ?? "prefer",
    methods: allowedMethods(keywords.require_auth),
  };
}
