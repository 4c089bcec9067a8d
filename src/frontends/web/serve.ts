// The life of `afpsql serve`.

import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { setFlagsFromString } from "node:v8";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { Origin } from "../../core/request.ts";
import { holderOf, tokenKeyOf } from "../../features/tokens/tokens.ts";
import { openStore } from "../../proposals/store/open.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { errorFrame, Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { isWritePermission } from "../../protocol/options.ts";
import { checkPolicies } from "../mcp/policies.ts";
import type { OperatorSettings } from "../mcp/source.ts";
import { listenAddressOf } from "./address.ts";
import { bearerOnly, ownOriginOnly, refusalResponse, withinLimits } from "./guards.ts";
import type { ServeInputs } from "./inputs.ts";
import { HTTP_TIMEOUTS, MAX_CONNECTIONS, RateLimit } from "./limits.ts";
import { openLog } from "./log.ts";
import { rolesOf } from "./logins.ts";
import { demoSettings } from "./page/demo.ts";
import { PARTS } from "./parts.ts";
import { serverBusy } from "./pool.ts";
import { ServedProfile } from "./profile.ts";
import type { WebEnv, WebServer } from "./server.ts";
import { Service } from "./service.ts";
import { DRAIN_MS } from "./supervisor.ts";

const LAST_READ_MS = 5000;

interface ServeSettings {
  readonly connections: readonly ConnectionFlags[];
  readonly operator: OperatorSettings;
  readonly flags: ServeInputs;
}

interface ServerProcess {
  readonly origin: Origin;
  readonly shutdown: { readonly signal: AbortSignal; patienceMs: number };
  print(frame: Frame): Promise<void>;
}

/** Serves until a signal comes. Throws instead if the operator's flags are refused. */
export async function serveHttp(settings: ServeSettings, host: ServerProcess): Promise<void> {
  const { flags, connections } = settings;
  const address = listenAddressOf(flags);
  const service = await openService(settings, host.origin);

  let handle: RequestListener = (_, response) => {
    const frame = errorFrame(serverBusy("the server is starting"));
    response.writeHead(503, { "Content-Type": "application/json" }).end(JSON.stringify(frame));
  };
  const http = createServer(HTTP_TIMEOUTS, (request, response) => handle(request, response));
  http.maxConnections = MAX_CONNECTIONS;
  host.shutdown.patienceMs += DRAIN_MS;
  await once(http.listen(address.port, address.hostname.replace(/[[\]]/g, "")), "listening").catch((error) => {
    throw new Failure("invalid_request", `cannot listen on ${flags.listen}: ${error.code}`, {
      hint: advice`Choose another address with ${flag("listen", "HOST:PORT")}. The port 0 takes any that is free.`,
    });
  });
  const { port } = http.address() as AddressInfo;
  const listening = `http://${address.hostname}:${port}`;

  const [stops, later]: [(() => unknown)[], Frame[]] = [[], []];
  let print = (frame: Frame): void => void later.push(frame);
  const server: WebServer = {
    app: new Hono<WebEnv>(),
    service,
    flags,
    isDemo: connections[0]?.demo === true,
    url: address.publicUrl?.origin ?? listening,
    rate: new RateLimit(flags.rate_limit),
    authenticators: [(bearer) => holderOf(service.store, tokenKeyOf(bearer))],
    challenge: {},
    announced: {},
    stopping: host.shutdown.signal,
    onStop: (work) => stops.push(work),
    print: (frame) => print(frame),
  };
  try {
    await mountRoutes(server, address.publicUrl);
    handle = getRequestListener(server.app.fetch);
    print = (frame) => void host.print(frame);
    const { url, announced } = server;
    const profiles = service.profiles.map(({ name }) => name);
    print({ code: "serving", url, listening: listening === url ? undefined : listening, profiles, ...announced });
    later.forEach(print);
    // V8 would let garbage grow to four times what is live before it collects any.
    setFlagsFromString("--heap-growing-percent=50");
    if (!server.stopping.aborted) await once(server.stopping, "abort");
  } finally {
    // The launcher's cache of compiled code holds only under the flags that a process starts with.
    setFlagsFromString("--heap-growing-percent=0");
    await finish(http, service);
    for (const stop of stops.reverse()) await stop();
    await Promise.all(service.profiles.map(({ pool }) => pool.close()));
    await service.store.close();
  }
}

async function mountRoutes(server: WebServer, publicUrl: URL | undefined): Promise<void> {
  const { app, service } = server;
  app.use(withinLimits(server.rate));
  // A load balancer asks for it by the machine's own address.
  app.get("/health", (c) => c.json({ status: "ok" }));
  app.use(ownOriginOnly(publicUrl));
  for (const part of PARTS) await part(server);
  app.all("*", bearerOnly(server), (c) =>
    refusalResponse(c, 404, new Failure("invalid_request", "there is nothing at this path")),
  );
  // Its message may quote a value, and whoever gets this may have shown no credential.
  app.onError((error, c) => {
    const kind = error instanceof Failure ? error.code : error.name;
    if (!c.env.incoming.readableAborted) service.log.error({ event: "fault", route: c.req.routePath, kind });
    return refusalResponse(c, 500, new Failure("internal_error", "the server could not answer"));
  });
}

/** Takes no more connections, lets the calls end, and gives their replies a moment to be read. */
async function finish(http: Server, service: Service): Promise<void> {
  const closed = new Promise((resolve) => http.close(resolve));
  await service.supervisor.drain();
  const timers = [
    setInterval(() => http.closeIdleConnections(), 50),
    setTimeout(() => http.closeAllConnections(), LAST_READ_MS),
  ];
  await closed;
  timers.forEach(clearTimeout);
}

async function openService({ connections, operator: given, flags }: ServeSettings, origin: Origin): Promise<Service> {
  const checked = { ...given, hasPolicy: await checkPolicies(given) };
  const operator = connections[0]?.demo && !origin.caller.readOnly ? demoSettings(checked) : checked;
  const host = { origin, callerRoles: new Set<string>() };
  const profiles = await Promise.all(
    connections.map((connection) => ServedProfile.open(connection, operator, host, flags.pool_size)),
  );
  for (const role of profiles.flatMap(rolesOf)) host.callerRoles.add(role);
  if (isWritePermission(given.options.permission) && !profiles.some(({ writePermission }) => writePermission)) {
    throw new Failure("invalid_request", "none of these connections takes a write permission", {
      hint: 'A profile needs max_permission = "write". afpsql-readonly takes none.',
    });
  }
  const log = openLog();
  return new Service(profiles, operator, await openStore(origin.caller.env, flags), origin.caller, log);
}
