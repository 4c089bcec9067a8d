import { existsSync } from "node:fs";
import { connect, isIPv4 } from "node:net";
import { IS_WINDOWS } from "../files.ts";
import { addressOf, type Transport } from "./transport.ts";

const PACKAGED_SOCKETS = "/var/run/postgresql";

export const direct: Transport = {
  kind: "direct",
  through: "",

  defaultHost() {
    if (IS_WINDOWS) return "localhost";
    // libpq has its folder compiled in: Linux distributions choose the first, and PostgreSQL's own build the second.
    return existsSync(PACKAGED_SOCKETS) ? PACKAGED_SOCKETS : "/tmp";
  },

  // Looked up here, so that each address gets its own timeout and a cancel goes to the one that answered.
  async locate(server) {
    const address = addressOf(server);
    // Not isIP: its IPv6 pattern takes milliseconds to compile.
    if ("path" in address || isIPv4(address.host) || address.host.includes(":")) return [address];
    const { lookup } = await import("node:dns/promises");
    const found = await lookup(address.host, { all: true });
    return found.map((entry) => ({ host: entry.address, port: address.port }));
  },

  dial(address, { keepAliveMs }) {
    if ("path" in address) return connect(address.path.replace(/^@/, "\0"));
    return connect({ ...address, noDelay: true, keepAlive: keepAliveMs > 0, keepAliveInitialDelay: keepAliveMs });
  },
};
