import { realpathSync, statSync } from "node:fs";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { fileFailure } from "../../core/files.ts";
import type { Host } from "../../core/host.ts";
import { checkRulesOf } from "../../core/rules-at-start.ts";
import { SessionPool } from "../../core/session-pool.ts";
import { SessionQueue } from "../../core/session-queue.ts";
import { checkActionsAtStart } from "../../features/actions/at-start.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { checkPolicies } from "./policies.ts";
import { createServer } from "./server.ts";
import { DataSource, type OperatorSettings, type RunRequest, settleSources } from "./source.ts";
import { modelSpelling } from "./spelling.ts";
import { type DirectCall, ExactStdioTransport } from "./transport.ts";

interface McpProcess extends Host {
  /** Its signal cancels all calls and ends the server. */
  readonly shutdown: { readonly signal: AbortSignal };
}

/** Serves stdin and stdout until the input ends. Throws instead if the operator's flags are refused. */
export async function serveMcp(
  connections: readonly ConnectionFlags[],
  given: OperatorSettings,
  { origin, log, shutdown }: McpProcess,
): Promise<void> {
  const operator = { ...given, hasPolicy: await checkPolicies(given) };
  const caller = {
    ...origin.caller,
    frontEnd: "mcp",
    spelling: modelSpelling(given.files !== undefined),
    files: given.files === undefined ? undefined : { folder: realFolder(given.files) },
    databases: connections.flatMap(({ profile }) => profile ?? []),
    stateless: true,
    terminal: undefined,
  } as const;
  const host = { origin: { ...origin, caller }, log };
  const pools = new Map(
    connections.map((flags) => {
      const queue = new SessionQueue(flags.profile ?? "default", flags, host);
      return [new DataSource(queue.name, queue, operator, host.origin), new SessionPool(queue)];
    }),
  );
  const sources = [...pools.keys()];
  const run: RunRequest = (source, request, call) => (pools.get(source) as SessionPool).run(request, call);
  await settleSources(sources);
  const queues = [...pools.values()].map(({ first }) => first);
  await Promise.all(queues.map(checkActionsAtStart));
  await checkRulesOf(queues);
  if (shutdown.signal.aborted) return;

  const closing = new AbortController();
  const started = (): Promise<unknown> =>
    Promise.allSettled(sources.map(({ target }) => target?.start?.(closing.signal)));
  const transport = new ExactStdioTransport(process.stdin, process.stdout, started);
  const offerDirectCall = (call: DirectCall): void => {
    transport.directCall = call;
  };
  const terms = { run, closing: closing.signal, isLasting: true, offerDirectCall };
  const handle = serveStdio(() => createServer(sources, terms), { transport });
  await new Promise((resolve) => {
    transport.whenClosed = resolve;
    shutdown.signal.addEventListener("abort", resolve);
  });
  closing.abort();
  await handle.close();
  await Promise.all([...pools.values()].map((pool) => pool.close()));
}

function realFolder(path: string): string {
  try {
    if (!statSync(path).isDirectory()) throw new Error("it is not a folder");
    return realpathSync(path);
  } catch (error) {
    throw fileFailure(`use ${path} for files`, error);
  }
}
