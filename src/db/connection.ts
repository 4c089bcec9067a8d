import { serialize } from "pg-protocol";
import type { BackendMessage, ParameterStatusMessage } from "pg-protocol/dist/messages.js";
import { Parser } from "pg-protocol/dist/parser.js";
import type { Link } from "../connect/target.ts";
import { Backend } from "./backend.ts";
import { Flight } from "./flight.ts";
import { unsent } from "./flight-error.ts";
import { Framer, HEADER_BYTES } from "./framer.ts";
import { Printing } from "./printing.ts";
import type { Flow } from "./result.ts";
import { command, type Step } from "./steps.ts";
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
const READY_FOR_QUERY = 0x5a;

const QUEUED_MS = 2000;

/** What a connection needs to know of the session that uses it. */
export interface Owner {
  /** More requests may follow the present one. */
  readonly isLasting: boolean;
  /** A new connection would serve as well. */
  readonly isReplaceable: boolean;
  /**
   * The pooler hangs up at a Sync that finds a transaction open or failed, and drops what it has yet to pass on. So the
   * Sync is held back until the answers, and any error, have come.
   */
  readonly isStatementMode?: boolean;
}

interface InFlight {
  readonly flight: Flight;
  readonly watchdog: Watchdog;
  readonly land: () => void;
}

/** One backend, one round trip at a time. Rows bypass pg's parser, which would make a string of every field. */
export class Connection implements Flow {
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

  readonly #parser = new Parser();
  readonly #framer = new Framer((source, start, end) => this.#route(source, start, end));
  #current: InFlight | undefined;
  #owesSync = false;
  /** A BEGIN that follows a failed round trip at once, and so keeps a pooler's backend ours. */
  #sequel: Flight | undefined;

  constructor(
    readonly link: Link,
    readonly owner: Owner = { isLasting: false, isReplaceable: false },
  ) {
    this.backend = new Backend(this);
    this.parameters = new Map(link.parameters);
    this.printing = new Printing(this.parameters);
    link.listen({
      data: (chunk) => this.#read(chunk),
      closed: (cause) => this.close(cause ?? new Error("the server closed the connection")),
    });
  }

  /** The Flight tells how far it got. `timeoutMs` is how long the server may take, or 0. */
  fly(steps: readonly Step[], timeoutMs: number, signal?: AbortSignal): Promise<Flight> {
    return this.backend.fly(steps, timeoutMs, signal);
  }

  /** The round trip itself, with nothing added for a proxy's sake. */
  async exchange(flight: Flight, timeoutMs: number, signal?: AbortSignal): Promise<Flight> {
    if (this.strayCancelUntil > 0) await this.#outwaitCancel(flight);
    flight.serverEncoding = this.parameters.get("server_encoding");
    this.printing.isCurrent = false;
    flight.lost = this.lost;
    if (signal?.aborted && this.status === "I") flight.error = unsent();
    if (flight.lost || flight.error) return flight;

    this.#owesSync = flight.holdsBackend || this.owner.isStatementMode === true;
    this.link.write(flight.bytes(this.#owesSync ? serialize.flush() : serialize.sync()));
    const watchdog = new Watchdog(flight, this, timeoutMs);
    signal?.addEventListener("abort", watchdog.interrupt);
    if (signal?.aborted) watchdog.interrupt();
    await new Promise<void>((land) => {
      this.#current = { flight, watchdog, land };
    });
    signal?.removeEventListener("abort", watchdog.interrupt);
    if (watchdog.paused) this.link.resume();
    await watchdog.finish();
    // The statement failed first, and the pooler hung up only over the failed transaction.
    if (flight.isBlockRefused && flight.error) flight.lost = undefined;
    if (flight.trailer && flight.isComplete) flight.lost = undefined;
    return flight;
  }

  /** An idle backend ignores a cancel. A rollback needn't wait if its connection is about to be replaced. */
  async #outwaitCancel({ steps }: Flight): Promise<void> {
    const ms = this.strayCancelUntil - Date.now();
    if (ms <= 0 || this.lost || (this.owner.isReplaceable && steps.at(-1)?.ends === "rollback" && steps.length === 1))
      return;
    await new Promise((resolve) => setTimeout(resolve, ms));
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
    if (this.#current) this.#current.flight.lost = cause;
    this.#land();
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
    const land = (): void => {
      current.land();
      clearTimeout(timer);
      queueMicrotask(() => this.close());
    };
    this.#current = { ...current, land };
  }

  #land(): void {
    this.#current?.land();
    this.#current = undefined;
  }

  #read(chunk: Buffer): void {
    this.#current?.watchdog.heard();
    try {
      this.#framer.push(chunk);
    } catch (error) {
      this.close(error as Error);
    }
    const flight = this.#current?.flight.answered;
    if (this.#owesSync && (flight?.error || flight?.isComplete)) {
      this.#owesSync = false;
      if (flight.holdsBackend && flight.hasFailedOutright) this.#sequel = new Flight([command("BEGIN")]);
      const sync = serialize.sync();
      this.link.write(this.#sequel ? Buffer.concat([sync, this.#sequel.bytes(sync)]) : sync);
    }
  }

  #route(source: Buffer, start: number, end: number): void {
    const type = source[start];
    const body = start + HEADER_BYTES;
    const flight = this.#current?.flight.answered;
    if (type === DATA_ROW && flight) flight.receiver?.row(source, body, end, this);
    else if (type === PARAMETER_STATUS) this.#parser.parse(source.subarray(start, end), this.#noteParameter);
    else if (!flight) this.link.forward(source.subarray(start, end));
    else if (type === PARSE_COMPLETE || type === BIND_COMPLETE) return;
    else if (type === COMMAND_COMPLETE) flight.complete(source.toString("latin1", body, end - 1));
    else if (type === EMPTY_QUERY || type === PORTAL_SUSPENDED) flight.complete("");
    else if (type === NO_DATA) flight.described();
    else if (type === PARAMETER_DESCRIPTION) describeParameters(flight, source, body, end);
    else if (type === READY_FOR_QUERY) {
      this.status = String.fromCharCode(source[body] as number) as Connection["status"];
      if (this.#sequel && this.#current) this.#current = { ...this.#current, flight: this.#sequel };
      else this.#land();
      this.#sequel = undefined;
    } else this.#parser.parse(source.subarray(start, end), (message) => flight.receive(message));
  }

  readonly #noteParameter = (message: BackendMessage): void => {
    const { parameterName, parameterValue } = message as ParameterStatusMessage;
    this.parameters.set(parameterName, parameterValue);
  };
}

/** pg's parser reads the count as signed, and fails past 32,767 parameters. */
function describeParameters(flight: Flight, source: Buffer, body: number, end: number): void {
  const oids: number[] = [];
  for (let at = body + 2; at < end; at += 4) oids.push(source.readUInt32BE(at));
  const result = flight.step?.result;
  if (result) result.paramTypes = oids;
}
