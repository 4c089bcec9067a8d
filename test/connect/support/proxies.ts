// PgBouncer, and stand-ins for the proxies that can't be run here.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { freePort, serverUser } from "../../support/cluster.ts";
import { startDaemon } from "./programs.ts";

/** `pools` gives each database's name the rest of its line. All lead to `postgres`, by default at the cluster's port. */
export async function startPgBouncer(cluster, pools, settings = "") {
  const port = await freePort();
  writeFileSync(join(cluster.folder, "users"), '"postgres" "pw"\n"ann" "pw"\n');
  const databases = Object.entries(pools).map(
    ([name, rest]) => `${name} = host=127.0.0.1 port=${cluster.port} dbname=postgres ${rest}`,
  );
  const config = `[databases]\n${databases.join("\n")}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}
    unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n${settings}`;
  writeFileSync(join(cluster.folder, `${port}.ini`), config.replace(/^ +/gm, ""));
  const daemon = await startDaemon("pgbouncer", [`${port}.ini`], /process up/, { ...serverUser, cwd: cluster.folder });
  return { ...daemon, dsn: (name, user = "postgres") => `postgresql://${user}:pw@127.0.0.1:${port}/${name}` };
}

export const CANCEL_REQUEST = 80877102;
const SSL_REQUEST = 80877103;
const KEY_HEADER = Buffer.from("K\0\0\0\x0c");

/**
 * A one-to-one proxy. It hangs up on a cancel request at once, and delivers it `lateMs` later, as Neon and Supavisor do,
 * or never, as RDS Proxy does. With `pid` it makes up its own cancel keys. Past `maxClients` it turns logins away.
 */
export async function startRelay(dsn, { lateMs = 0, pid = undefined, maxClients = Infinity } = {}) {
  const upstream = { host: "127.0.0.1", port: Number(new URL(dsn).port), noDelay: true };
  const keys = new Map();
  const clients = new Set();
  const quiet = (socket) => socket.on("error", () => {});

  const cancel = (request) => {
    relay.cancels++;
    const key = keys.get(request.toString("hex", 8)) ?? request.subarray(8);
    const deliver = () => quiet(connect(upstream)).end(Buffer.concat([request.subarray(0, 8), key]));
    if (lateMs < Infinity) setTimeout(deliver, lateMs);
  };
  const rekey = (chunk) => {
    const at = chunk.indexOf(KEY_HEADER) + KEY_HEADER.length;
    if (at < KEY_HEADER.length || pid === undefined) return;
    const own = randomBytes(8);
    own.writeInt32BE(pid);
    keys.set(own.toString("hex"), Buffer.from(chunk.subarray(at, at + 8)));
    own.copy(chunk, at);
  };
  const serve = async (client) => {
    let [first] = await once(client, "data");
    if (first.readInt32BE(4) === SSL_REQUEST) [first] = await once(client.write("N") && client, "data");
    if (first.readInt32BE(4) === CANCEL_REQUEST) cancel(first);
    if (first.readInt32BE(4) === CANCEL_REQUEST || clients.size >= maxClients) return client.end();
    const server = quiet(connect(upstream));
    clients.add(client);
    server.write(first);
    server.on("data", rekey).on("close", () => client.end());
    client.on("close", () => clients.delete(client) && server.destroy());
    client.pipe(server).pipe(client);
  };
  const listener = createServer({ noDelay: true }, (client) => serve(quiet(client)).catch(() => {}));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  const relay = {
    port,
    dsn: Object.assign(new URL(dsn), { port }).href,
    cancels: 0,
    close() {
      for (const client of clients) client.destroy();
      listener.close();
    },
  };
  return relay;
}
