import type { Duplex } from "node:stream";
import type { TransportKind } from "../../protocol/options.ts";
import type { ConnectionSettings, ServerAddress } from "../libpq/settings.ts";
import type { Target } from "../target.ts";

export type Address = { readonly path: string } | { readonly host: string; readonly port: number };

/** A way to get bytes to a server and back. */
export interface Transport {
  readonly kind: TransportKind;
  /** What follows an address in an error, such as ` through ssh db.example.com`. */
  readonly through: string;
  readonly via?: Target["via"];
  /** Where the server is looked for when no host is named. */
  defaultHost(): string;
  /** The places at which to try the server, in order. */
  locate(server: ServerAddress): Promise<readonly Address[]>;
  /** The stream takes writes at once, and reports a failure to connect as its error. */
  dial(address: Address, settings: ConnectionSettings): Duplex;
}

export function addressOf({ host, hostaddr, port }: ServerAddress): Address {
  return !hostaddr && /^[/@]/.test(host) ? { path: `${host}/.s.PGSQL.${port}` } : { host: hostaddr ?? host, port };
}

/** `host:port` or the socket's path, as people and OpenSSH write them. */
export function addressText(address: Address): string {
  if ("path" in address) return address.path;
  return `${address.host.includes(":") ? `[${address.host}]` : address.host}:${address.port}`;
}
