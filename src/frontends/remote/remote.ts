// Runs requests on an `afpsql serve`, in place of a connection to a database.

import type { IncomingMessage } from "node:http";
import { variableOf } from "../../connect/layers.ts";
import { refuseIfLocked } from "../../connect/system-profiles.ts";
import type { Call, Remote } from "../../core/host.ts";
import type { WriteBytes } from "../../core/outlet.ts";
import { asksToWrite, type Request } from "../../core/request.ts";
import { type CallTerms, unrenderedFrame } from "../../core/undelivered.ts";
import { ALTERNATIVES, type ConnectionFlags } from "../../protocol/connection-flags.ts";
import { cancelled, Failure } from "../../protocol/errors.ts";
import { type Frame, isError } from "../../protocol/frames.ts";
import { encodeJson } from "../../protocol/json.ts";
import { tooLarge } from "../../protocol/limits.ts";
import { RULE_FLAGS } from "../../protocol/privacy-rules.ts";
import { LineSplitter } from "../pipe/lines.ts";
import { type HttpExchange, ServerLink } from "./exchange.ts";
import { wireRequestOf } from "./outgoing.ts";
import type { ServerSettings } from "./settings.ts";
import {
  CANCEL_PATH,
  HEARTBEAT_MS,
  MAX_REQUEST_BYTES,
  REPLY_TYPE,
  RUN_PATH,
  readReplyLine,
  type WireRequest,
} from "./wire.ts";

const SILENCE_MS = 4 * HEARTBEAT_MS;
/** A cancel may come before its request, or reach another server behind the same address, so it is repeated. */
const CANCEL = { everyMs: 250, forMs: 10_000 };

/** It need only differ from the caller's other calls, and node:crypto would slow every start. */
const callId = (): string => `${process.pid}-${Math.random().toString(36).slice(2)}`;

/** Undefined if no server is named, or if flags that name a whole database override AFPSQL_SERVER. */
export function remoteFor(
  { server, token }: ServerSettings,
  flags: ConnectionFlags,
  env: NodeJS.ProcessEnv,
): Remote | undefined {
  const namesDatabase = flags.demo || ALTERNATIVES.dsn.some((name) => flags[name] !== undefined);
  const url = server ?? (namesDatabase ? undefined : env.AFPSQL_SERVER || undefined);
  if (url === undefined) return undefined;
  refuseIfLocked("a server");
  return new RemoteServer(url, token ?? env.AFPSQL_TOKEN);
}

class RemoteServer implements Remote {
  #address: ServerLink | undefined;

  constructor(
    readonly url: string,
    readonly token: string | undefined,
  ) {}

  async run(request: Request, call: Call, flags: ConnectionFlags): Promise<Frame> {
    this.#checkEnvironment(request);
    this.#address ??= await ServerLink.of(this.url, this.token);
    const address = this.#address;
    const send = (wire: WireRequest, write?: WriteBytes): Promise<Frame> =>
      this.#send(address, wire, request, call, write);
    const wire = await wireRequestOf(request, call, flags);
    const { command, given } = request;
    if (!Object.keys(given).some((name) => given[name] !== undefined && command.inputs?.[name]?.namesFile))
      return send(wire);
    return (await import("./files.ts")).withFiles(request, wire, send, call.signal);
  }

  async #send(
    address: ServerLink,
    given: WireRequest,
    { command, caller }: Request,
    call: Call,
    write?: WriteBytes,
  ): Promise<Frame> {
    const wire = { id: callId(), ...given };
    const body = encodeJson(wire);
    if (Buffer.byteLength(body) > MAX_REQUEST_BYTES) throw tooLarge("a request to a server", MAX_REQUEST_BYTES);
    const mayWrite = Boolean(command.local || command.commits || asksToWrite(command, wire.options));

    for (let mayReuse = !mayWrite && !caller.stdio; ; mayReuse = false) {
      if (call.signal?.aborted) throw cancelled();
      const exchange = address.post(RUN_PATH, body, mayReuse);
      const stopWatching = cancelOn(call.signal, exchange, mayWrite ? () => this.#cancel(address, wire.id) : undefined);
      let isAnswered = false;
      try {
        const response = await heard(exchange, exchange.response);
        isAnswered = true;
        if (response.headers["content-type"] !== REPLY_TYPE) return await refusalIn(response, exchange);
        const relay = (emit: Call["emit"]): Promise<Frame> =>
          relayed(response, exchange, emit, () => write ?? caller.stdio?.takeOutput());
        const terms = { command, options: wire.options ?? {} };
        const isWrite = asksToWrite(command, wire.options) && !command.interactive;
        return await (isWrite ? heardOut(relay, call.emit, terms) : relay(call.emit));
      } catch (error) {
        exchange.request.destroy();
        if (error instanceof Failure) throw error;
        // The server had closed a connection that was kept, and no write takes one of those.
        if (exchange.request.reusedSocket && !isAnswered && (error as NodeJS.ErrnoException).code === "ECONNRESET")
          continue;
        throw interrupted(error as Error, address, exchange, mayWrite, call.signal);
      } finally {
        stopWatching();
      }
    }
  }

  close(): void {
    this.#address?.close();
  }

  #checkEnvironment({ caller: { env, readOnly } }: Request): void {
    const rule = RULE_FLAGS.find((name) => env[variableOf(name)]);
    if (rule)
      throw new Failure(
        "invalid_request",
        `a server has its own privacy rules, and wouldn't keep to ${variableOf(rule)}`,
      );
    if (readOnly && env.AFPSQL_SERVER && env.AFPSQL_SERVER !== this.url) {
      throw new Failure("invalid_request", "afpsql-readonly sends the token only to AFPSQL_SERVER");
    }
  }

  #cancel(address: ServerLink, id: string): HttpExchange {
    const exchange = address.post(CANCEL_PATH, encodeJson({ id }), false);
    exchange.response.then(
      (response) => response.resume(),
      () => {},
    );
    return exchange;
  }
}

/** Hanging up cancels a request. One that may write is asked to stop instead, so that its answer tells who won. */
function cancelOn(signal: AbortSignal | undefined, exchange: HttpExchange, ask?: () => HttpExchange): () => void {
  const hangUp = (): void => void exchange.request.destroy(new Error("the cancel was not answered"));
  const [timers, asked]: [NodeJS.Timeout[], HttpExchange[]] = [[], []];
  const cancel = (): void => {
    if (!ask || !exchange.isConnected) {
      hangUp();
      return;
    }
    asked.push(ask());
    timers.push(
      setInterval(() => asked.push(ask()), CANCEL.everyMs),
      setTimeout(hangUp, CANCEL.forMs),
    );
  };
  signal?.addEventListener("abort", cancel);
  return () => {
    signal?.removeEventListener("abort", cancel);
    timers.forEach(clearTimeout);
    for (const { request } of asked) request.destroy();
  };
}

/** Gives up on a server that has gone silent. */
function heard<T>({ request }: HttpExchange, news: Promise<T>): Promise<T> {
  const timer = setTimeout(() => request.destroy(new Error(`it was silent for ${SILENCE_MS / 1000} s`)), SILENCE_MS);
  return news.finally(() => clearTimeout(timer));
}

/** The server doesn't wait for a frame to be rendered. If one can't be, only the last tells what became of the write. */
async function heardOut(
  relay: (emit: Call["emit"]) => Promise<Frame>,
  emit: Call["emit"],
  terms: CallTerms,
): Promise<Frame> {
  let failure: Failure | undefined;
  const last = await relay((frame) => {
    try {
      return failure ? undefined : emit?.(frame);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      failure = error;
      return undefined;
    }
  });
  return failure && !isError(last) ? unrenderedFrame(failure, last, terms) : last;
}

/** Passes on the early frames and the data, no faster than they are taken, and gives the last frame. */
async function relayed(
  response: IncomingMessage,
  exchange: HttpExchange,
  emit: Call["emit"],
  takeOutput: () => WriteBytes | undefined,
): Promise<Frame> {
  const lines: Buffer[] = [];
  const splitter = new LineSplitter(
    Infinity,
    (line) => lines.push(line),
    () => {},
  );
  const chunks = response[Symbol.asyncIterator]();
  let write: WriteBytes | undefined;
  for (let chunk = await heard(exchange, chunks.next()); !chunk.done; chunk = await heard(exchange, chunks.next())) {
    splitter.push(chunk.value);
    for (const line of lines.splice(0).map(readReplyLine)) {
      if ("data" in line) {
        write ??= takeOutput();
        if (line.data.length > 0) await write?.(line.data, line.rows);
      } else if (!line.isLast) await emit?.(line.frame);
      else {
        // The connection is free for another request once the end has been read.
        await heard(exchange, chunks.next()).catch(() => {});
        return line.frame;
      }
    }
  }
  throw new Error("it ended early");
}

/** The server turned the request away, or something else answered in its place. */
async function refusalIn(response: IncomingMessage, exchange: HttpExchange): Promise<Frame> {
  const { statusCode = 0, headers } = response;
  if (headers["content-type"]?.startsWith("application/json")) {
    const { json } = await import("node:stream/consumers");
    const frame = (await heard(exchange, json(response)).catch(() => undefined)) as Frame | undefined;
    if (frame?.code === "error") return frame;
  }
  // A proxy may have passed the request on before it gave up.
  if (statusCode >= 500) throw new Error(`HTTP ${statusCode} came in its place`);
  const isRedirect = statusCode >= 300 && statusCode < 400;
  throw new Failure("connect_failed", `the address answered HTTP ${statusCode}, and not as an afpsql server`, {
    hint: isRedirect
      ? "A redirect is not followed with a token. Give the server's final address."
      : "Check the address, and any proxy before it.",
  });
}

function interrupted(
  error: Error,
  { url }: ServerLink,
  { isConnected }: HttpExchange,
  mayWrite: boolean,
  signal?: AbortSignal,
): Failure {
  if (signal?.aborted && !(mayWrite && isConnected)) return cancelled();
  const why = error.message || (error as NodeJS.ErrnoException).code;
  if (!isConnected) {
    const hint = "Check that afpsql serve is running at that address.";
    return new Failure("connect_failed", `could not reach the server at ${url.origin}: ${why}`, {
      retryable: true,
      hint,
    });
  }
  const message = `the server's reply was cut off: ${why}`;
  if (!mayWrite)
    return new Failure("connection_lost", message, { retryable: true, hint: "Any rows so far are not all of them." });
  return new Failure("outcome_unknown", message, {
    hint: "The request was sent once, and may have taken effect. Look before you send it again. An apply is safe to repeat.",
  });
}
