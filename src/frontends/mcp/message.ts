// From a line of JSON-RPC to a message that the SDK will answer. It drops in silence what its schema refuses.
import {
  INVALID_PARAMS,
  INVALID_REQUEST,
  type JSONRPCMessage,
  PARSE_ERROR,
  ProtocolError,
  parseJSONRPCMessage,
} from "@modelcontextprotocol/server";
import { checkNesting, parseJson } from "../../protocol/json.ts";
import { type Fields, isObject } from "../validate.ts";

export const ONE_MESSAGE = "expected one JSON-RPC message a line, and no batch";

/** Throws a ProtocolError, or the Failure of a limit. */
export function parseMessage(text: string): JSONRPCMessage {
  checkNesting(text, "the message");
  const sent = jsonOf(text, "the message");
  if (!isObject(sent)) throw new ProtocolError(INVALID_REQUEST, ONE_MESSAGE);
  if ("result" in sent || "error" in sent) return checked(sent);

  const { jsonrpc, id, method } = sent;
  if (jsonrpc !== "2.0") throw new ProtocolError(INVALID_REQUEST, 'jsonrpc: expected "2.0"');
  if (typeof method !== "string") throw new ProtocolError(INVALID_REQUEST, "method: expected a string");
  if (id != null && typeof id !== "string" && !Number.isSafeInteger(id)) {
    throw new ProtocolError(INVALID_REQUEST, "id: expected a string or an integer below 2^53");
  }
  const params = membersOf(sent.params, "params");
  if (params._meta) params._meta = membersOf(params._meta, "_meta");
  const isCall = method === "tools/call";
  if (isCall && params.arguments !== undefined) params.arguments = exactArguments(params.arguments, text);
  const message = id == null ? { jsonrpc, method, params } : { jsonrpc, id, method, params };
  // The SDK checks a call itself, and twice is a cost on every query.
  return isCall && params._meta === undefined ? (message as JSONRPCMessage) : checked(message);
}

/** The ids of a batch's requests. Undefined unless the text is a list of messages. */
export function batchIds(text: string): unknown[] | undefined {
  if (!/^\s*\[\s*\{/.test(text)) return undefined;
  const messages = (jsonOf(text, "the batch") as unknown[]).filter(isObject);
  return messages.flatMap(({ id }) => (typeof id === "string" || typeof id === "number" ? [id] : []));
}

function jsonOf(text: string, what: string, parse: (text: string) => unknown = JSON.parse): unknown {
  try {
    return parse(text);
  } catch {
    throw new ProtocolError(PARSE_ERROR, `${what} is not valid JSON`);
  }
}

function checked(message: Fields): JSONRPCMessage {
  try {
    return parseJSONRPCMessage(message);
  } catch {
    throw new ProtocolError(INVALID_REQUEST, "the message does not follow the protocol's schema");
  }
}

/** Many clients write what is absent as null, and some an empty object as []. */
function membersOf(value: unknown, what: string): Record<string, unknown> {
  if (value == null || (Array.isArray(value) && value.length === 0)) return {};
  if (!isObject(value)) throw new ProtocolError(INVALID_PARAMS, `${what}: expected an object`);
  return Object.fromEntries(Object.entries(value).filter(([, member]) => member !== null));
}

/** JSON.parse has rounded the numbers in them. A client may also pass on the model's text unparsed. */
function exactArguments(given: unknown, text: string): Fields {
  if (typeof given === "string") {
    checkNesting(given, "arguments");
    return membersOf(jsonOf(given || "{}", "arguments", parseJson), "arguments");
  }
  const members = membersOf(given, "arguments");
  if (Object.values(members).every((value) => typeof value === "string")) return members;
  return (parseJson(text) as { params: { arguments: Fields } }).params.arguments;
}
