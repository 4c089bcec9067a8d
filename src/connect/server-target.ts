// Tries the hosts of a connection string, and each one's addresses, as libpq does.
import { cancelled, Failure } from "../protocol/errors.ts";
import { attempt, endpointOf, inTime } from "./attempt.ts";
import { asFailure } from "./failures.ts";
import { kindsWanted } from "./libpq/session-attrs.ts";
import type { ConnectionSettings, ServerAddress } from "./libpq/settings.ts";
import type { Link, Target } from "./target.ts";
import { addressOf, addressText, type Transport } from "./transports/transport.ts";

function inOrder<T>(items: readonly T[], { shuffle }: ConnectionSettings): T[] {
  const left = [...items];
  return items.flatMap(() => left.splice(shuffle ? Math.floor(Math.random() * left.length) : 0, 1));
}

/** A server that answered and said no ends the search, since the next one would be sent the same password. */
function movesOn({ fields }: Failure): boolean {
  return fields.retryable === true && fields.reason !== "too_many_connections";
}

async function open(transport: Transport, settings: ConnectionSettings, signal?: AbortSignal): Promise<Link> {
  const accounts = new Set<string>();
  let last: Failure | undefined;
  const summary = (): Failure => new Failure("connect_failed", [...accounts].join("; "), last?.fields);
  const note = (server: ServerAddress, error: unknown): undefined => {
    last = asFailure(error);
    if (last.code !== "connect_failed") throw last;
    accounts.add(`cannot connect to ${addressText(addressOf(server))}${transport.through}: ${last.message}`);
    if (!movesOn(last)) throw summary();
  };
  for (const wanted of kindsWanted(settings.sessionAttrs)) {
    for (const server of inOrder(settings.servers, settings)) {
      const addresses = await inTime(settings, signal, transport.locate(server)).catch((error) => note(server, error));
      for (const address of inOrder(addresses ?? [], settings)) {
        if (signal?.aborted) throw cancelled();
        const route = { transport, settings, server, address };
        const link = await attempt(route, wanted, signal).catch((error) => note(server, error));
        if (link) return link;
      }
    }
  }
  throw summary();
}

export function serverTarget(
  transport: Transport,
  settings: ConnectionSettings,
  libpqVariables: readonly string[],
): Target {
  return {
    transport: transport.kind,
    endpoint: endpointOf(settings, settings.servers[0] as ServerAddress),
    via: transport.via,
    libpqVariables,
    open: (signal) => open(transport, settings, signal),
  };
}
