// TLS as libpq sets it up: the same files, and the same checks in each sslmode.
import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { isIP } from "node:net";
import { delimiter, join } from "node:path";
import type { Duplex } from "node:stream";
import {
  connect,
  createSecureContext,
  rootCertificates,
  type SecureContext,
  type SecureContextOptions,
  type TLSSocket,
} from "node:tls";
import { Failure } from "../protocol/errors.ts";
import { arrival } from "./arrival.ts";
import { badSetting, connectFailed } from "./failures.ts";
import { allowsOthers, IS_WINDOWS } from "./files.ts";
import type { TlsSettings } from "./libpq/security.ts";

const ALPN = "postgresql";
/** Debian and Arch, Red Hat, SUSE, then Alpine, macOS and the BSDs. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

function tlsFailed(message: string, hint: string): Failure {
  return connectFailed("tls", `TLS: ${message}`, hint);
}

/** The files of a folder that `openssl rehash` prepared. */
function hashedFiles(folder: string, suffix: RegExp): string[] {
  const names = readdirSync(folder).filter((name) => suffix.test(name));
  return names.map((name) => join(folder, name));
}

function rootsOf({ mode, rootCert, systemRoots }: TlsSettings): (string | Buffer)[] {
  // Windows keeps its authorities in no file, so those that Node carries stand in.
  if (IS_WINDOWS && rootCert === "system" && !systemRoots.file && !systemRoots.folders) return [...rootCertificates];
  const folders = systemRoots.folders?.split(delimiter).filter(existsSync) ?? [];
  const system = (): (string | undefined)[] => [
    systemRoots.file || SYSTEM_BUNDLES.find(existsSync),
    ...folders.flatMap((folder) => hashedFiles(folder, /\.\d+$/)),
  ];
  const files = (rootCert === "system" ? system() : [rootCert]).filter((path): path is string =>
    existsSync(path ?? ""),
  );
  if (files.length > 0 || !mode.startsWith("verify")) return files.map((path) => readFileSync(path));
  const hint = "Name the authority's certificate with sslrootcert=FILE, or use sslrootcert=system for a public one.";
  throw tlsFailed(`the root certificate file "${rootCert || "root.crt"}" does not exist`, hint);
}

/** One string a list, since Node reads only the first of a file. libpq would go on without a list that is missing. */
function revocationLists({ crl, crlFolder }: TlsSettings): string[] {
  const listsIn = (source: string | undefined, filesOf: (source: string) => string[]): string[] => {
    if (!source) return [];
    const texts = existsSync(source) ? filesOf(source).map((path) => readFileSync(path, "latin1")) : [];
    const lists = texts.join("").match(/-{5}BEGIN X509 CRL-{5}[^-]+-{5}END X509 CRL-{5}/g);
    if (lists) return lists;
    throw badSetting(
      `there is no revocation list in ${source}`,
      "Give it in PEM form; run openssl rehash on a folder.",
    );
  };
  return [...listsIn(crl, (file) => [file]), ...listsIn(crlFolder, (folder) => hashedFiles(folder, /\.r\d+$/))];
}

function clientIdentity({ cert, key, identity, keyPassword }: TlsSettings): SecureContextOptions {
  if (identity) return { pfx: readFileSync(identity), passphrase: keyPassword };
  if (!cert || !existsSync(cert)) return {};
  if (!existsSync(key))
    throw tlsFailed(`the client certificate's key ${key} does not exist`, "Name it with sslkey=FILE.");
  const { mode, uid } = statSync(key);
  if (allowsOthers(mode, uid === 0 ? 0o037 : 0o077)) {
    throw tlsFailed(`others have access to the private key ${key}`, "Run chmod 0600 on it, or 0640 if root owns it.");
  }
  return { cert: readFileSync(cert), key: readFileSync(key), passphrase: keyPassword };
}

function contextOf(settings: TlsSettings): { readonly context: SecureContext; readonly verifies: boolean } {
  const { minVersion, maxVersion } = settings;
  try {
    const ca = rootsOf(settings);
    // As in libpq, a root certificate that exists is used in every mode.
    const verifies = ca.length > 0;
    const crl = verifies ? revocationLists(settings) : [];
    return { context: createSecureContext({ ca, crl, minVersion, maxVersion, ...clientIdentity(settings) }), verifies };
  } catch (error) {
    if (error instanceof Failure) throw error;
    const hint = "Check sslrootcert, sslcrl, sslcert, sslkey and sslpassword. The files must be in PEM form.";
    throw tlsFailed(`a certificate or key cannot be loaded: ${(error as Error).message}`, hint);
  }
}

/** Unlike a browser, libpq also finds an address among the DNS names, or in the common name if none is listed. */
function isIssuedTo(certificate: X509Certificate, host: string): boolean {
  if (!isIP(host)) return certificate.checkHost(host, { partialWildcards: false }) !== undefined;
  const subject = certificate.subjectAltName?.includes("IP Address:") ? "never" : "always";
  return (certificate.checkIP(host) ?? certificate.checkHost(host, { subject, wildcards: false })) !== undefined;
}

function checkName(certificate: X509Certificate, host: string): void {
  if (isIssuedTo(certificate, host)) return;
  const names = certificate.subjectAltName ?? certificate.subject;
  const hint = "Connect by a name that the certificate has; hostaddr can give the address.";
  throw tlsFailed(`the server's certificate is for ${names} and does not match the host name "${host}"`, hint);
}

function checkServer(socket: TLSSocket, host: string, { mode, direct }: TlsSettings, verifies: boolean): void {
  if (verifies && !socket.authorized) {
    const hint = "Point sslrootcert at the authority that signed it, and check that it is neither expired nor revoked.";
    throw tlsFailed(`the server's certificate failed verification (${socket.authorizationError})`, hint);
  }
  // Node 20's getPeerX509Certificate() takes the certificate off the socket, where channel binding needs it.
  if (mode === "verify-full") checkName(new X509Certificate(socket.getPeerCertificate().raw), host);
  if (direct && socket.alpnProtocol !== ALPN) {
    throw tlsFailed("the server did not confirm PostgreSQL's protocol", "sslnegotiation=direct needs PostgreSQL 17.");
  }
}

/** Nothing is sent on the result until the server has passed every check. */
export async function startTls(stream: Duplex, host: string, settings: TlsSettings): Promise<Duplex> {
  const { context, verifies } = contextOf(settings);
  const socket = connect({
    socket: stream,
    secureContext: context,
    servername: settings.sni && !isIP(host) ? host : undefined,
    ALPNProtocols: [ALPN],
    // The verdict is checkServer's, which NODE_TLS_REJECT_UNAUTHORIZED can't turn off.
    rejectUnauthorized: false,
    checkServerIdentity: () => undefined,
  });
  await Promise.race([arrival(socket, "secureConnect"), arrival(stream, "secureConnect")]).catch((error) => {
    if (error instanceof Failure ? error.fields.reason !== "network" : error.syscall === "connect") throw error;
    const hint = "Check the TLS versions that the server allows, and sslnegotiation; the server's log has its side.";
    throw tlsFailed(`the handshake failed: ${error.reason ?? error.message}`, hint);
  });
  checkServer(socket, host, settings, verifies);
  return socket;
}
