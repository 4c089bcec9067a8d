import type { DatabaseError } from "pg-protocol";
import type { BackendMessage, NoticeMessage, RowDescriptionMessage } from "pg-protocol/dist/messages.js";
import { PROTOCOL_VIOLATION } from "../protocol/errors.ts";
import type { Notice } from "../protocol/frames.ts";
import type { ResultBuilder } from "./result.ts";
import type { Step } from "./steps.ts";

const MAX_NOTICES = 100;
const INVALID_TEXT = "22P02";
const REFUSAL_END = "statement pooling mode\0\0";

/** One round trip: steps sent together under a single Sync. After an error the server skips the rest. */
export class RoundTrip {
  /** The tag of each step that is done. */
  readonly tags: string[] = [];
  error: DatabaseError | undefined;
  /** The connection ended before the server said that it was ready again. */
  lost: Error | undefined;
  /** We cancelled it for running past a timeout that the server didn't enforce, as it doesn't during COMMIT. */
  isOverdue = false;
  /** We hung up on a read that no cancel would stop. */
  isDropped = false;
  /** A pooler in statement mode hung up because a transaction was left open. */
  isBlockRefused = false;
  /** Its Sync waits for the outcome, so that a pooler neither drops an error nor takes the backend back after one. */
  holdsBackend = false;
  /** A COPY's data has not ended, so what follows it has not been sent. */
  isPartlySent = false;
  /** What the source of a COPY's data threw. */
  sourceError: unknown;
  serverEncoding: string | undefined;
  /** Where notices go: those of a COMMIT belong to the statement before it. */
  #notices: Notice[] = [];
  /** The tags so far of a step that has several commands. */
  readonly #partTags: string[] = [];

  /** `trailer` follows under the same Sync. How it fares has no bearing on whether these steps are complete. */
  constructor(
    readonly steps: readonly Step[],
    readonly trailer?: RoundTrip,
  ) {}

  /** All that is sent, up to and with `last`. */
  bytes(last: Buffer): Buffer {
    const messages: Buffer[] = [];
    for (const step of this.steps) messages.push(...step.messages);
    for (const step of this.trailer?.steps ?? []) messages.push(...step.messages);
    messages.push(last);
    return Buffer.concat(messages);
  }

  /** The round trip that the server's next message is about. */
  get answered(): RoundTrip {
    return this.trailer && this.isComplete ? this.trailer : this;
  }

  /** The step under way, which is the one that failed if there is an error. */
  get step(): Step | undefined {
    return this.steps[this.tags.length];
  }

  /** Where the rows that arrive now belong. */
  get receiver(): ResultBuilder | undefined {
    const { step } = this;
    return this.#partTags.length === (step?.before ?? 0) ? step?.result : undefined;
  }

  /** The result of a statement that `NotRun` is about. */
  get notRun(): ResultBuilder | undefined {
    const result = this.step?.result;
    if (!result?.isDescribed || this.lost) return undefined;
    const isAtCheck = result.statement.checksDigits && this.#partTags.length === 0 && this.error?.code === INVALID_TEXT;
    return isAtCheck || (result.isMisshapen && this.error?.code === PROTOCOL_VIOLATION) ? result : undefined;
  }

  get copiesIn(): boolean {
    return this.steps.some((step) => step.result?.statement.copyFrom);
  }

  get notices(): readonly Notice[] {
    return this.#notices;
  }

  get isComplete(): boolean {
    return this.step === undefined;
  }

  /** It failed where that ends the transaction. */
  get hasFailedOutright(): boolean {
    return this.error !== undefined && (this.step?.ends === "commit" || this.step?.autocommit === "bare");
  }

  get isShielded(): boolean {
    return this.steps.some((step, index) => step.shielded && index >= this.tags.length);
  }

  tagOf(step: Step): string | undefined {
    return this.tags[this.steps.indexOf(step)];
  }

  /** After a CommandComplete, or what stands for one. */
  complete(commandTag: string): void {
    const { before = 0, after = 0, tagFrom } = this.step ?? {};
    if (this.#partTags.push(commandTag) <= before + after) return;
    const tags = this.#partTags.splice(0);
    this.#completeStep(tagFrom?.(tags) ?? (tags[before] as string));
  }

  #completeStep(tag: string): void {
    const result = this.#enter();
    this.step?.onComplete?.();
    this.tags.push(tag);
    if (!result) return;
    result.tag = tag;
    result.statement.onDone?.(result.reply());
  }

  /** After a RowDescription or NoData. */
  described(message?: RowDescriptionMessage): void {
    const result = this.#enter();
    result?.describe(message?.fields);
    if (result?.statement.describeOnly) this.complete("");
  }

  receive(message: BackendMessage): void {
    if (message.name === "rowDescription") this.described(message as RowDescriptionMessage);
    else if (message.name === "notice") this.#note(message as NoticeMessage);
    else if (message.name === "error") this.#fail(message as DatabaseError);
  }

  /** PgBouncer may write its refusal over the rest of a message, so that it ends `lastBytes` and is never framed. */
  lose(cause: Error, lastBytes?: Buffer): void {
    this.lost = cause;
    this.isBlockRefused ||= lastBytes?.subarray(-REFUSAL_END.length).toString("latin1") === REFUSAL_END;
  }

  #fail(error: DatabaseError): void {
    // PgBouncer has one sqlstate for all that it refuses.
    if (error.code === "08P01" && error.message.includes("statement pooling")) this.isBlockRefused = true;
    else this.error ??= error;
  }

  #enter(): ResultBuilder | undefined {
    const result = this.step?.result;
    if (result && !result.statement.silent) this.#notices = result.notices;
    return result;
  }

  #note({ severity = "", code = "", message = "", detail, hint }: NoticeMessage): void {
    this.#enter();
    if (this.#notices.length < MAX_NOTICES) this.#notices.push({ severity, sqlstate: code, message, detail, hint });
    else
      this.#notices[MAX_NOTICES] = { severity: "NOTICE", sqlstate: "00000", message: "further notices were dropped" };
  }
}
