import type { Readable, Writable } from "node:stream";
import {
  type CallToolResult,
  INTERNAL_ERROR,
  INVALID_REQUEST,
  type JSONRPCMessage,
  ProtocolError,
  type RequestId,
  type Transport,
} from "@modelcontextprotocol/server";
import { encodeJson } from "../../protocol/json.ts";
import { MAX_LINE_BYTES, tooLarge } from "../../protocol/limits.ts";
import { decodeText } from "../../protocol/text.ts";
import { Controllers } from "../controllers.ts";
import { LineSplitter } from "../pipe/lines.ts";
import { Outline } from "../pipe/outline.ts";
import type { Fields } from "../validate.ts";
import { batchIds, ONE_MESSAGE, parseMessage } from "./message.ts";

/** How long requests may still run after the end of input, before they are cancelled. */
const GRACE_MS = 1000;
/** The grace begins once the demo has started, which is not waited for longer than this. */
const START_MS = 30_000;

const CUT_SHORT = {
  code: INTERNAL_ERROR,
  message:
    "the request was cancelled, because the input ended or the server was stopped. Keep stdin open until the reply comes. A write may have been kept: look before you repeat it.",
};
/** It lasts until the end, when the SDK answers it. */
const SUBSCRIPTION = "subscriptions/listen";

/** Answers a call of a tool without the SDK, or returns undefined to leave it to the SDK. */
export type DirectCall = (params: Fields, signal: AbortSignal) => Promise<CallToolResult> | undefined;

/** MCP's stdio binding. The SDK's own reads with JSON.parse, which would round the numbers in a tool's arguments. */
export class ExactStdioTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  /** The SDK's listener; `whenClosed` is ours. */
  onclose?: () => void;
  whenClosed?: (value: unknown) => void;
  /** Each request's method, by its id. */
  readonly #unanswered = new Map<RequestId | undefined, string>();
  /** Those that were answered with `CUT_SHORT`, and so must get no other reply. */
  readonly #cutShort = new Set<RequestId | undefined>();
  directCall: DirectCall | undefined;
  readonly #direct = new Map<RequestId, AbortController>();
  readonly #controllers = new Controllers();
  #hasEnded = false;

  constructor(
    readonly input: Readable,
    readonly output: Writable,
    /** Resolves once the databases that afpsql itself starts are up. */
    readonly started: () => Promise<unknown>,
  ) {}

  async start(): Promise<void> {
    const lines = new LineSplitter(
      MAX_LINE_BYTES,
      (line) => this.#receive(line),
      (outline) => this.#refuse(tooLarge("the message", MAX_LINE_BYTES), outline),
    );
    const end = (): void => {
      lines.endLine();
      this.#hasEnded = true;
      if (this.#unanswered.size > 0) this.#closeAfterGrace();
      else void this.close();
    };
    this.input.on("data", (chunk: Buffer) => lines.push(chunk));
    this.input.on("end", end).on("error", end);
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (!("method" in message) && this.#cutShort.has(message.id)) return;
    this.output.write(`${JSON.stringify(message)}\n`);
    if (!("method" in message)) this.#unanswered.delete(message.id);
    this.#closeIfDone();
  }

  async close(): Promise<void> {
    this.input.destroy();
    for (const controller of this.#direct.values()) controller.abort();
    for (const [id, method] of this.#unanswered) {
      if (method === SUBSCRIPTION || this.#cutShort.has(id)) continue;
      this.#cutShort.add(id);
      this.output.write(`${JSON.stringify({ jsonrpc: "2.0", id, error: CUT_SHORT })}\n`);
    }
    this.onclose?.();
    this.whenClosed?.(undefined);
  }

  #closeAfterGrace(): void {
    const closeIn = (ms: number): void => void setTimeout(() => this.close(), ms).unref();
    const hasCalls = [...this.#unanswered.values()].some((method) => method !== SUBSCRIPTION);
    closeIn(hasCalls ? START_MS : GRACE_MS);
    if (hasCalls) void this.started().then(() => closeIn(GRACE_MS));
  }

  #closeIfDone(): void {
    if (this.#hasEnded && this.#unanswered.size === 0) void this.close();
  }

  #receive(line: Buffer): void {
    let message: JSONRPCMessage;
    try {
      const text = decodeText(line, "the message");
      if (text.trim() === "") return;
      const ids = batchIds(text);
      if (ids) {
        this.#refuseBatch(ids);
        return;
      }
      message = parseMessage(text);
    } catch (error) {
      this.#refuse(error as Error, new Outline().push(line));
      return;
    }
    if ("method" in message) {
      if ("id" in message) {
        if (message.method === "tools/call" && this.#callDirectly(message.id, message.params as Fields)) return;
        this.#unanswered.set(message.id, message.method);
      } else if (message.method === "notifications/cancelled") {
        const id = message.params?.requestId as RequestId;
        this.#direct.get(id)?.abort();
        this.#unanswered.delete(id);
      }
    }
    this.onmessage?.(message);
  }

  #callDirectly(id: RequestId, params: Fields): boolean {
    // The SDK takes a while to start a call, and this one must not pass it.
    if (this.#unanswered.size > 0 || this.#direct.has(id)) return false;
    const controller = this.#controllers.take();
    const reply = this.directCall?.(params, controller.signal);
    if (!reply) {
      this.#controllers.giveBack(controller);
      return false;
    }
    this.#direct.set(id, controller);
    this.#unanswered.set(id, "tools/call");
    void reply.then((result) => {
      if (!controller.signal.aborted) void this.send({ result, jsonrpc: "2.0", id });
      this.#direct.delete(id);
      this.#controllers.giveBack(controller);
    });
    return true;
  }

  #refuseBatch(ids: readonly unknown[]): void {
    const replies = ids.map((id) => ({ jsonrpc: "2.0", id, error: { code: INVALID_REQUEST, message: ONE_MESSAGE } }));
    if (replies.length > 0) this.output.write(`${JSON.stringify(replies)}\n`);
  }

  #refuse(error: Error, { fields: { id, method } }: Outline): void {
    // A notification gets no reply, even when it is wrong.
    if (id === undefined && String(method).startsWith("notifications/")) return;
    const code = error instanceof ProtocolError ? error.code : INVALID_REQUEST;
    this.output.write(
      `${encodeJson({ jsonrpc: "2.0", id: id ?? undefined, error: { code, message: error.message } })}\n`,
    );
  }
}
