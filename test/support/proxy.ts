// A loopback proxy in front of a real server: counts round trips, adds latency and injects faults.
import { connect, createServer } from "node:net";

/**
 * `onClientData(chunk, link)` and `onServerData(chunk, link)` may be set at any time; returning false drops the chunk.
 * `link` has the `client` and `server` sockets and `cut()`. `latencyMs` is added to each round trip.
 */
export async function startProxy(dsn, { latencyMs = 0, port = 0 } = {}) {
  const upstream = new URL(dsn);
  const links = new Set();
  const later = (action) => (latencyMs ? setTimeout(action, latencyMs) : action());
  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: upstream.hostname, port: Number(upstream.port || 5432), noDelay: true });
    const cut = () => {
      client.destroy();
      server.destroy();
      links.delete(link);
    };
    const link = { client, server, cut };
    let clientsTurn = false;
    links.add(link);
    client.on("data", (chunk) => {
      if (!clientsTurn) proxy.roundTrips++;
      clientsTurn = true;
      if (proxy.onClientData?.(chunk, link) !== false) server.write(chunk);
    });
    server.on("data", (chunk) => {
      clientsTurn = false;
      if (proxy.onServerData?.(chunk, link) !== false) later(() => client.write(chunk));
    });
    client.on("error", cut).on("close", () => server.end());
    server.on("error", cut).on("close", () => later(() => client.end()));
  });
  await new Promise((resolve) => listener.listen(port, "127.0.0.1", resolve));

  const proxy = {
    dsn: Object.assign(new URL(dsn), { hostname: "127.0.0.1", port: listener.address().port }).href,
    roundTrips: 0,
    onClientData: undefined,
    onServerData: undefined,
    /** The round trips that `work` took. */
    async count(work) {
      const before = proxy.roundTrips;
      await work();
      return proxy.roundTrips - before;
    },
    cut() {
      for (const link of links) link.cut();
    },
    close() {
      proxy.cut();
      listener.close();
    },
  };
  return proxy;
}
