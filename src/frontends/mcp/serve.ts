import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Host } from "../../core/session-queue.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import type { Frame } from "../../protocol/frames.ts";
import { createServer } from "./server.ts";
import { Source, type Terms } from "./source.ts";
import { ExactStdioTransport } from "./transport.ts";

export interface McpProcess extends Host {
  /** Its signal cancels all calls and ends the server. */
  readonly shutdown: { readonly signal: AbortSignal };
}

/** Serves stdin and stdout until the input ends. Returns an error frame instead if the operator's flags are refused. */
export async function serveMcp(
  connections: readonly ConnectionFlags[],
  terms: Terms,
  host: McpProcess,
): Promise<Frame | undefined> {
  const sources = connections.map((flags) => new Source(flags.profile ?? "default", flags, terms, host));
  const refusal = await refusalOf(sources, terms);
  if (refusal || host.shutdown.signal.aborted) return refusal;

  const closing = new AbortController();
  const transport = new ExactStdioTransport(process.stdin, process.stdout);
  const handle = serveStdio(() => createServer(sources, closing.signal), { transport });
  await new Promise((resolve) => {
    transport.whenClosed = resolve;
    host.shutdown.signal.addEventListener("abort", resolve);
  });
  closing.abort();
  await handle.close();
  await Promise.all(sources.map((source) => source.queue.close()));
  return undefined;
}

/** Every connection must be sound, and one must take the permission: a profile that doesn't is served for reading. */
async function refusalOf(sources: readonly Source[], { options, policy }: Terms): Promise<Frame | undefined> {
  if (policy !== undefined) await (await import("../../proposals/policy-file.ts")).loadPolicyFile(policy);
  const isError = (frame: Frame): boolean => frame.code === "error";
  const unsound = (await Promise.all(sources.map((source) => source.settle()))).find(isError);
  if (unsound || !options.permission) return unsound;
  const answers = await Promise.all(sources.map((source) => source.settle(options.permission)));
  return answers.every(isError) ? answers[0] : undefined;
}
