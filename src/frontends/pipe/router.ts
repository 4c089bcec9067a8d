import { notAnAction } from "../../core/access.ts";
import type { Request } from "../../core/request.ts";
import { unrenderedFrame } from "../../core/undelivered.ts";
import type { Emit, Emitter } from "../../output/emitter.ts";
import type { Envelope } from "../../output/renderer.ts";
import { asKnownError, errorFrame, Failure } from "../../protocol/errors.ts";
import { type Frame, isError } from "../../protocol/frames.ts";
import { sentences } from "../../protocol/hint.ts";
import { MAX_LINE_BYTES, tooLarge } from "../../protocol/limits.ts";
import { overlay } from "../../protocol/options.ts";
import { decodeText } from "../../protocol/text.ts";
import { Controllers } from "../controllers.ts";
import type { Fields } from "../validate.ts";
import type { Configuration } from "./configuration.ts";
import { type Control, messageOf, parseLine } from "./messages.ts";
import { Outline } from "./outline.ts";
import { isTransactionControl, Transactions } from "./transactions.ts";

interface Active {
  readonly controller: AbortController;
  readonly isTransactionControl: boolean;
}

const STREAMED = new Set(["result_start", "result_rows"]);
const SESSIONLESS = new Set<unknown>(["cancel", "config", "ping", "close"]);
/** How many ids of finished requests are kept, to tell a late cancel from a wrong one. */
const REMEMBERED_IDS = 256;

/** Gives each line its answer: at once, or through its session's queue. */
export class Router {
  /** The requests queued or running, and the size of their lines. */
  inFlight = 0;
  inFlightBytes = 0;
  /** Set by a `close` request, to the envelope of its answer. */
  closing: Envelope | undefined;

  readonly #active = new Map<string | symbol, Active>();
  readonly #controllers = new Controllers();
  readonly #transactions: Transactions;
  /** A ring of the latest requests' ids. */
  readonly #recentIds: (string | undefined)[] = [];
  #requestsTotal = 0;

  constructor(
    readonly configuration: Configuration,
    readonly emitter: Emitter,
    readonly onSettled: () => void,
  ) {
    this.#transactions = new Transactions(configuration);
  }

  /** A returned promise must settle before the next line is taken. */
  line(bytes: Buffer): Promise<void> | undefined {
    let fields: Fields;
    try {
      const text = decodeText(bytes, "the line");
      if (text.trim() === "") return undefined;
      fields = parseLine(text);
    } catch (error) {
      this.#refuseUnparsed(error, new Outline().push(bytes));
      return undefined;
    }
    try {
      const envelope = this.#envelopeOf(fields);
      const message = messageOf(fields, this.configuration.origin);
      if (isControl(message)) return this.#control(message, envelope)?.catch((error) => this.#refuse(error, fields));
      this.#submit(message, envelope, bytes.length);
    } catch (error) {
      this.#refuse(error, fields);
    }
    return undefined;
  }

  tooLong(outline: Outline): void {
    this.#refuseUnparsed(tooLarge("the line", MAX_LINE_BYTES), outline);
  }

  cancelAll(): void {
    for (const { controller } of this.#active.values()) controller.abort();
  }

  #envelopeOf({ code, id, session }: Fields): Envelope {
    const name = typeof session === "string" ? session : this.configuration.defaultSession;
    return {
      id: typeof id === "string" ? id : undefined,
      session: code === undefined || SESSIONLESS.has(code) ? undefined : name,
    };
  }

  #submit(request: Request, envelope: Envelope, size: number): void {
    const { id, session = "" } = envelope;
    const key = id ?? Symbol();
    if (this.#active.has(key)) throw new Failure("invalid_request", "duplicate active query id");
    // Such a command has no connection, so nothing would keep it to the actions' own changes.
    if (request.command.local && this.configuration.isActionsOnly) throw notAnAction(request.command);
    const queue = this.configuration.queue(session);
    const controller = this.#controllers.take();
    const { emit: write, prepare, finish } = this.emitter.open(envelope, request.inputs);
    // A statement of a file has a frame that would otherwise end the request.
    const emit: Emit = (frame) => write(STREAMED.has(frame.code) ? frame : ({ ...frame, terminal: false } as Frame));
    this.#active.set(key, { controller, isTransactionControl: isTransactionControl(request) });
    this.#recentIds[this.#requestsTotal++ % REMEMBERED_IDS] = id;
    this.inFlight++;
    this.inFlightBytes += size;

    const room = (): Promise<void> | undefined => this.emitter.drained;
    const { defaults } = this.configuration;
    let standIn: Frame | undefined;
    // The reply is rendered in the queue's turn, while a failure to render it can still undo the request.
    const accepts = (frame: Frame): boolean => {
      const failure = prepare(frame);
      if (!failure) return true;
      const isInTransaction = queue.sessions[0]?.transaction !== undefined;
      const options = overlay(defaults, request.options);
      standIn = unrenderedFrame(failure, frame, { command: request.command, options, isInTransaction });
      // A request that failed has left nothing, but for the gate's record of its refusal.
      return isError(frame);
    };
    void this.#transactions
      .run(queue, request, { id, defaults, signal: controller.signal, emit, room, accepts })
      .then((frame) => {
        this.#active.delete(key);
        this.#controllers.giveBack(controller);
        this.inFlight--;
        this.inFlightBytes -= size;
        finish(standIn ?? frame);
        this.onSettled();
      });
  }

  #control(control: Control, envelope: Envelope): Promise<void> | undefined {
    if (control.code === "config") {
      const { code, ...patch } = control;
      return this.configuration.apply(patch).then(() => this.#answer(envelope, this.configuration.frame()));
    }
    if (control.code === "close") this.closing = envelope;
    else if (control.code === "cancel") this.#cancel(envelope.id as string);
    else this.#answer(envelope, { code: "pong", trace: this.counters });
    return undefined;
  }

  get counters(): Frame["trace"] {
    return { uptime_s: Math.floor(process.uptime()), requests_total: this.#requestsTotal, in_flight: this.inFlight };
  }

  /** A cancel has no frame of its own: the query's terminal frame tells who won. */
  #cancel(id: string): void {
    const active = this.#active.get(id);
    if (!active) {
      const why = this.#recentIds.includes(id) ? "query already finished" : "no queued or running query has this id";
      throw new Failure("invalid_request", why);
    }
    if (active.isTransactionControl)
      throw new Failure("invalid_request", "begin, commit and rollback can't be cancelled");
    active.controller.abort();
  }

  #refuseUnparsed(error: unknown, { fields, isBalanced }: Outline): void {
    this.#refuse(error, isBalanced ? fields : { id: fields.id }, false);
  }

  #refuse(thrown: unknown, fields: Fields, wasParsed = true): void {
    let error = asKnownError(thrown);
    const envelope = this.#envelopeOf(fields);
    const consequence = this.#transactions.refused({ fields, wasParsed, why: error.message });
    if (error instanceof Failure) {
      const hint = sentences(error.fields.hint, consequence);
      // The id belongs to another request, whose end this is not.
      const isEcho = fields.code === "cancel" || this.#active.has(envelope.id ?? Symbol());
      error = error.with({ hint, terminal: isEcho ? false : undefined });
    }
    this.#answer(envelope, errorFrame(error));
  }

  #answer(envelope: Envelope, frame: Frame): void {
    this.emitter.open(envelope).finish(frame);
  }
}

function isControl(message: Request | Control): message is Control {
  return "code" in message;
}
