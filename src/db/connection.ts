import { serialize } from "pg-protocol";
import type { BackendMessage, ParameterStatusMessage } from "pg-protocol/dist/messages.js";
import { Parser } from "pg-protocol/dist/parser.js";
import type { Link } from "../connect/target.ts";
import { Backend } from "./backend.ts";
import type { ConnectionHandle, Owner } from "./connection-handle.ts";
import type { CopyFeed } from "./copy-feed.ts";
import { Framer, HEADER_BYTES } from "./framer.ts";
import { behindCheck } from "./freshness.ts";
import { preparedOn } from "./prepared-checks.ts";
import { Printing } from "./printing.ts";
import type { Flow } from "./result.ts";
import { RoundTrip } from "./round-trip.ts";
import { unsent } from "./round-trip-error.ts";
import type { ShortcutFinder } from "./statement.ts";
import { command, type Step } from "./steps.ts";
import { announcements, usersText } from "./users-text.ts";
import { TypeCache } from "./values/type-cache.ts";
import { Watchdog } from "./watchdog.ts";

const DATA_ROW = 0x44;
const PARSE_COMPLETE = 0x31;
const BIND_COMPLETE = 0x32;
const COMMAND_COMPLETE = 0x43;
const EMPTY_QUERY = 0x49;
const NO_DATA = 0x6e;
const PORTAL_SUSPENDED = 0x73;
const PARAMETER_DESCRIPTION = 0x74;
const PARAMETER_STATUS = 0x53;
const COPY_IN_RESPONSE = 0x47;
const COPY_OUT_RESPONSE = 0x48;
const COPY_DATA = 0x64;
const READY_FOR_QUERY = 0x5a;

const QUEUED_MS = 2000;
const DEALLOCATES = /\b(deallocate|discard)\b/i;

interface InFlight {
  readonly trip: RoundTrip;
  readonly watchdog: Watchdog;
  readonly feed?: CopyFeed;
  readonly settle: () => void;
}

/** One backend, one round trip at a time. Rows bypass pg's parser, which would make a string of every field. */
export class Connection implements Flow, ConnectionHandle {
  readonly types = new TypeCache();
  /** The settings that the server reports, as of the last round trip. */
  readonly parameters: Map<string, string>;
  readonly printing: Printing;
  /** Idle, in a transaction, or in a failed one. */
  status: "I" | "T" | "E" = "I";
  lost: Error | undefined;
  readonly backend: Backend;
  /** Not 0 once a cancel request is unaccounted for. A proxy may still deliver it until this time. */
  strayCancelUntil = 0;
  /** It was kept open, and failed its freshness check. */
  isStale = false;
  /** We hung up so that a pooler would drop its backend. Nothing of the session was there. */
  isDiscarded = false;
  /** Set by whoever puts checks ahead of its reads. */
  shortcuts: ShortcutFinder | undefined;

  readonly #parser = new Parser();
  readonly #framer = new Framer((source, start, end) => this.#route(source, start, end));
  #current: InFlight | undefined;
  #lastChunk: Buffer | undefined;
  #owesSync = false;
  /** Goes before the first round trip of a connection that was kept open. */
  #freshnessCheck: string | undefined;
  /** A BEGIN that follows a failed round trip at once, and so keeps a pooler's backend ours. */
  #sequel: RoundTrip | undefined;

  constructor(
    readonly link: Link,
    readonly owner: Owner = { isLasting: false, isReplaceable: false },
  ) {
    this.backend = new Backend(this);
    this.#freshnessCheck = link.kept?.freshnessCheck;
    this.parameters = new Map(link.parameters);
    this.printing = new Printing(this.parameters, link.endpoint.host);
    link.listen({
      data: (chunk) => this.#read(chunk),
      closed: (cause) => this.close(cause ?? new Error("the server closed the connection")),
    });
  }

  /** The RoundTrip tells how far it got. `timeoutMs` is how long the server may take, or 0. */
  roundTrip(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip> {
    const { callers, isReading } = this.owner;
    if (!callers || isReading) return this.#sendBound(steps, timeoutMs, signal);
    return import("./other-callers.ts").then(({ apartFromOtherCallers }) =>
      apartFromOtherCallers(this, callers, steps, (checked) => this.#sendBound(checked, timeoutMs, signal)),
    );
  }

  #sendBound(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip> {
    const binding = this.owner.target?.binding;
    if (!binding) return this.#send(steps, timeoutMs, signal);
    return import("./binding/checks.ts").then(({ withinBinding }) =>
      withinBinding(this, binding, steps, (checked) => this.#send(checked, timeoutMs, signal)),
    );
  }

  #send(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip> {
    const check = this.#freshnessCheck;
    if (!check) return this.backend.roundTrip(steps, timeoutMs, signal);
    this.#freshnessCheck = undefined;
    return behindCheck(this, check, (first) => this.backend.roundTrip([...first, ...steps], timeoutMs, signal), signal);
  }

  /** The round trip itself, with nothing added for a proxy's sake. */
  async exchange(trip: RoundTrip, timeoutMs: number, signal?: AbortSignal): Promise<RoundTrip> {
    const copying = trip.copiesIn ? await import("./copy-feed.ts") : undefined;
    if (this.strayCancelUntil > 0) await this.#outwaitCancel(trip);
    trip.serverEncoding = this.parameters.get("server_encoding");
    this.printing.isCurrent = false;
    trip.lost = this.lost;
    if (signal?.aborted && this.status === "I") trip.error = unsent();
    if (trip.lost || trip.error) return trip;

    this.#owesSync = trip.holdsBackend || this.owner.isStatementMode === true;
    const last = this.#owesSync ? serialize.flush() : serialize.sync();
    const feed = copying && new copying.CopyFeed(trip, this.link, last);
    const { usersStatements } = this.owner;
    if (usersStatements) for (const sql of trip.steps.map(usersText)) if (sql) usersStatements.add(sql);
    if (this.link.kept) this.link.write(Buffer.concat(announcements(trip.steps)));
    if (!feed) this.link.write(trip.bytes(last));
    const watchdog = new Watchdog(trip, this, timeoutMs, feed && (() => feed.interrupt()));
    signal?.addEventListener("abort", watchdog.interrupt);
    if (signal?.aborted) watchdog.interrupt();
    await new Promise<void>((settle) => {
      this.#current = { trip, watchdog, feed, settle };
    });
    signal?.removeEventListener("abort", watchdog.interrupt);
    // Or a later statement could put something else under one of our names.
    if (trip.steps.some((step) => DEALLOCATES.test(usersText(step)))) preparedOn(this).forget();
    if (watchdog.paused) this.link.resume();
    await watchdog.finish();
    // The statement failed first, and the pooler hung up only over the failed transaction.
    if (trip.isBlockRefused && trip.error) trip.lost = undefined;
    if (trip.trailer && trip.isComplete) trip.lost = undefined;
    return trip;
  }

  /** An idle backend ignores a cancel. A rollback needn't wait if its connection is about to be replaced. */
  async #outwaitCancel({ steps }: RoundTrip): Promise<void> {
    const ms = this.strayCancelUntil - Date.now();
    if (ms <= 0 || this.lost || (this.owner.isReplaceable && steps.at(-1)?.ends === "rollback" && steps.length === 1))
      return;
    await new Promise((resolve) => setTimeout(resolve, ms));
  }

  openAnother(signal: AbortSignal): Promise<Connection> | undefined {
    return this.link.openAnother?.(signal).then((link) => new Connection(link));
  }

  holdUntil(drained: Promise<void>): void {
    const watchdog = this.#current?.watchdog;
    if (!watchdog || watchdog.paused) return;
    watchdog.paused = true;
    this.link.pause();
    void drained.then(() => {
      watchdog.paused = false;
      watchdog.heard();
      if (this.#current?.watchdog === watchdog) this.link.resume();
    });
  }

  stop(): void {
    this.#current?.watchdog.stop();
  }

  close(cause: Error = new Error("the connection was closed")): void {
    if (this.lost) return;
    this.lost = cause;
    this.#current?.trip.lose(cause, this.#lastChunk);
    this.#settle();
    if (this.backend.mayBeMarked) this.link.kept?.spoil();
    this.link.close();
  }

  /** A pooler that has queued our query would run it, find us gone, and discard the backend. So that is waited for. */
  closeWhenIdle(): void {
    const current = this.#current;
    if (!current) {
      this.close();
      return;
    }
    const timer = setTimeout(() => this.close(), QUEUED_MS);
    const settle = (): void => {
      current.settle();
      clearTimeout(timer);
      queueMicrotask(() => this.close());
    };
    this.#current = { ...current, settle };
  }

  #settle(): void {
    this.#current?.settle();
    this.#current = undefined;
  }

  #read(chunk: Buffer): void {
    this.#current?.watchdog.heard();
    this.#lastChunk = chunk;
    try {
      this.#framer.push(chunk);
    } catch (error) {
      this.close(error as Error);
    }
    this.#current?.feed?.heard();
    const trip = this.#current?.trip.answered;
    if (this.#owesSync && (trip?.error || trip?.isComplete)) {
      this.#owesSync = false;
      if (trip.holdsBackend && trip.hasFailedOutright) this.#sequel = new RoundTrip([command("BEGIN")]);
      const sync = serialize.sync();
      this.link.write(this.#sequel ? Buffer.concat([sync, this.#sequel.bytes(sync)]) : sync);
    }
  }

  #route(source: Buffer, start: number, end: number): void {
    const type = source[start];
    const body = start + HEADER_BYTES;
    const trip = this.#current?.trip.answered;
    if (type === DATA_ROW && trip) trip.receiver?.row(source, body, end, this);
    else if (type === COPY_DATA && trip) trip.receiver?.copyData(source, body, end, this);
    else if (type === PARAMETER_STATUS) this.#parser.parse(source.subarray(start, end), this.#noteParameter);
    else if (!trip) this.link.forward(source.subarray(start, end));
    else if (type === PARSE_COMPLETE || type === BIND_COMPLETE) return;
    else if (type === COMMAND_COMPLETE) trip.complete(source.toString("latin1", body, end - 1));
    else if (type === EMPTY_QUERY || type === PORTAL_SUSPENDED) trip.complete("");
    else if (type === NO_DATA) trip.described();
    else if (type === PARAMETER_DESCRIPTION) describeParameters(trip, source, body, end);
    else if (type === COPY_OUT_RESPONSE) trip.receiver?.beginCopy();
    else if (type === COPY_IN_RESPONSE) this.#beginCopyIn(trip);
    else if (type === READY_FOR_QUERY) {
      this.status = String.fromCharCode(source[body] as number) as Connection["status"];
      if (this.#sequel && this.#current) this.#current = { ...this.#current, trip: this.#sequel };
      else this.#settle();
      this.#sequel = undefined;
    } else this.#parser.parse(source.subarray(start, end), (message) => trip.receive(message));
  }

  #beginCopyIn({ step }: RoundTrip): void {
    if (step?.result?.statement.copyFrom) this.#current?.feed?.begin();
    else this.close(new Error("the server asked for COPY data, and there is none"));
  }

  readonly #noteParameter = (message: BackendMessage): void => {
    const { parameterName, parameterValue } = message as ParameterStatusMessage;
    this.parameters.set(parameterName, parameterValue);
  };
}

/** pg's parser reads the count as signed, and fails past 32,767 parameters. */
function describeParameters(trip: RoundTrip, source: Buffer, body: number, end: number): void {
  const oids: number[] = [];
  for (let at = body + 2; at < end; at += 4) oids.push(source.readUInt32BE(at));
  const result = trip.step?.result;
  if (result) result.paramTypes = oids;
}
