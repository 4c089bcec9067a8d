// --ssh-local-port: a port for other programs, open while afpsql has a connection through the same tunnel.
import { setMaxListeners } from "node:events";
import { createServer } from "node:net";
import type { Duplex } from "node:stream";
import { advice, flag } from "../../protocol/hint.ts";
import { connectFailed } from "../failures.ts";
import { addressText } from "./transport.ts";

export interface LocalAddress {
  readonly host: string;
  readonly port: number;
}

/** The streams that keep each port open, by its address and where it leads. */
const holders = new Map<string, { readonly streams: Set<Duplex>; readonly closing: AbortController }>();

function listen(local: LocalAddress, dial: () => Duplex, signal: AbortSignal, streams: ReadonlySet<Duplex>): void {
  setMaxListeners(0, signal);
  const server = createServer({ noDelay: true }, (guest) => {
    const tunnel = dial();
    const end = (): void => {
      signal.removeEventListener("abort", end);
      guest.destroy();
      tunnel.destroy();
    };
    signal.addEventListener("abort", end);
    guest.on("error", end).on("close", end).pipe(tunnel).on("error", end).pipe(guest);
  });
  server.listen({ ...local, signal }).on("error", (error: NodeJS.ErrnoException) => {
    const hint = advice`Choose another ${flag("ssh_local_port")}, or leave it out: afpsql needs none.`;
    for (const stream of streams)
      stream.destroy(connectFailed("ssh", `cannot listen on ${addressText(local)}: ${error.code}`, hint));
  });
}

/** Dials, and keeps the port open for as long as the stream is. */
export function dialWithLocalPort(local: LocalAddress, tunnel: readonly string[], dial: () => Duplex): Duplex {
  const key = JSON.stringify([local, tunnel]);
  const holder = holders.get(key) ?? { streams: new Set(), closing: new AbortController() };
  if (!holders.has(key)) listen(local, dial, holder.closing.signal, holder.streams);
  const stream = dial();
  holders.set(key, holder);
  holder.streams.add(stream);
  return stream.on("close", () => {
    holder.streams.delete(stream);
    if (holder.streams.size > 0) return;
    holders.delete(key);
    holder.closing.abort();
  });
}
