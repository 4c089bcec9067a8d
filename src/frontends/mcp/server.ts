import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  INVALID_PARAMS,
  type Tool as ListedTool,
  ProtocolError,
  Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import { errorFrame, Failure } from "../../protocol/errors.ts";
import { ArgumentReader, isEmpty } from "./arguments.ts";
import { replyOf } from "./reply.ts";
import { portableSchema } from "./schema.ts";
import type { Source } from "./source.ts";
import { apply } from "./tools/apply.ts";
import { gate } from "./tools/gate.ts";
import { inspect } from "./tools/inspect.ts";
import { preview } from "./tools/preview.ts";
import { query } from "./tools/query.ts";
import type { Tool, ToolCall } from "./tools/tool.ts";

const TOOLS: readonly Tool[] = [query, inspect, preview, apply, gate];

/** The list of tools doesn't wait longer for a slow database. If `gate` joins it later, the client is told. */
const GATE_PATIENCE_MS = 2000;

/** The SDK's lower-level server, so that the list can depend on the login and a bad argument gets an error frame. */
export function createServer(sources: readonly Source[], closing: AbortSignal): Server {
  const capabilities = { tools: { listChanged: true } };
  const server = new Server({ name: "afpsql", version: AFPSQL_VERSION }, { capabilities });
  const reader = new ArgumentReader(TOOLS);
  let isListedWithoutGate = false;

  const askGates = (asked: readonly Source[]): Promise<unknown> =>
    Promise.all(asked.filter((source) => source.isGateAgent === undefined).map((source) => source.askGate(closing)));

  const announceGate = async (asking: Promise<unknown>): Promise<void> => {
    await asking;
    if (!isListedWithoutGate || !sources.some((source) => source.isGateAgent)) return;
    isListedWithoutGate = false;
    await server.sendToolListChanged().catch(() => {});
  };

  server.setRequestHandler("tools/list", async () => {
    const asking = askGates(sources);
    await Promise.race([asking, new Promise((resolve) => setTimeout(resolve, GATE_PATIENCE_MS).unref())]);
    isListedWithoutGate = !sources.some((source) => source.isGateAgent);
    void announceGate(asking);
    return { tools: TOOLS.flatMap((tool) => listed(tool, sources)) };
  });

  server.setRequestHandler("tools/call", async ({ params }, context) => {
    const tool = TOOLS.find(({ name }) => name === params.name);
    if (!tool) throw new ProtocolError(INVALID_PARAMS, `unknown tool ${JSON.stringify(params.name.slice(0, 40))}`);
    const { profile, ...fields } = params.arguments ?? {};
    try {
      const source = chosen(profile, sources);
      const { input, ignored } = reader.read(tool, fields);
      const outcome = await tool.call(input, source, callOf(context, server));
      if (outcome.code === "question") return outcome.result;
      const isBackUp = source.isGateAgent === undefined && outcome.code !== "error";
      if (isBackUp && isListedWithoutGate) void announceGate(askGates([source]));
      return replyOf(outcome, source.rowBytes, ignored);
    } catch (error) {
      return replyOf(errorFrame(error));
    }
  });
  return server;
}

function listed(tool: Tool, sources: readonly Source[]): ListedTool[] {
  const names = sources.filter((source) => tool.isOffered?.(source) ?? true).map(({ name }) => name);
  if (names.length === 0) return [];
  const input = sources.length > 1 ? tool.input.extend({ profile: z.enum(names) }) : tool.input;
  const { name, description, annotations } = tool;
  return [{ name, description, inputSchema: portableSchema(input), annotations } as ListedTool];
}

function chosen(profile: unknown, sources: readonly Source[]): Source {
  const source = isEmpty(profile) && sources.length === 1 ? sources[0] : sources.find(({ name }) => name === profile);
  if (source) return source;
  throw new Failure("invalid_request", `profile: expected one of ${sources.map(({ name }) => name).join(", ")}`);
}

/** The newer protocol states the client's capabilities in each request, and the older one once. */
function callOf({ mcpReq }: ServerContext, server: Server): ToolCall {
  const envelope = mcpReq.envelope as Readonly<Record<string, ClientCapabilities>> | undefined;
  return { ...mcpReq, client: envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities() };
}
