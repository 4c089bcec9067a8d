// During COPY FROM STDIN the server takes nothing but data, so a round trip that holds one goes out in parts.
import { setImmediate as nextTurn } from "node:timers/promises";
import { serialize } from "pg-protocol";
import type { Link } from "../connect/target.ts";
import type { RoundTrip } from "./round-trip.ts";
import type { CopySource } from "./statement.ts";
import type { Step } from "./steps.ts";

const COPY_FAIL = serialize.copyFail("afpsql stopped sending the data");
const FLUSH = serialize.flush();

const sourceOf = (step: Step | undefined): CopySource | undefined => step?.result?.statement.copyFrom;

/** Sends a round trip, and each COPY's data once the server asks for it. What follows a COPY waits for all of its data. */
export class CopyFeed {
  readonly #unsent: Step[];
  /** The COPY that was sent last, until its data has ended. */
  #current: Step | undefined;
  #isCopying = false;
  #isInterrupted = false;

  /** `last` ends the round trip. */
  constructor(
    readonly trip: RoundTrip,
    readonly link: Link,
    readonly last: Buffer,
  ) {
    this.#unsent = [...trip.steps, ...(trip.trailer?.steps ?? [])];
    if (link.takesWholeRoundTrips) void this.#sendWhole();
    else this.#sendNext();
  }

  /** After a CopyInResponse. */
  begin(): void {
    const step = this.#current;
    if (!step) return;
    this.#isCopying = true;
    if (this.#isInterrupted) this.#fail();
    else void this.#pump(step);
  }

  /** After anything else that the server has said. */
  heard(): void {
    if (!this.#current) return;
    if (this.trip.error) this.#fail();
    else if (this.trip.tagOf(this.#current) !== undefined) this.#sendNext();
  }

  /** A backend that is waiting for data ignores a cancel. */
  interrupt(): void {
    this.#isInterrupted = true;
    if (this.#isCopying) this.#fail();
  }

  #sendNext(...first: Buffer[]): void {
    const steps = this.#unsent.splice(0, this.#unsent.findIndex(sourceOf) + 1 || Infinity);
    this.#current = steps.find(sourceOf);
    this.#isCopying = false;
    this.trip.isPartlySent = this.#current !== undefined;
    this.link.write(
      Buffer.concat([...first, ...steps.flatMap((step) => step.messages), this.#current ? FLUSH : this.last]),
    );
  }

  /** After an error the server would skip the other steps anyway. */
  #fail(): void {
    this.link.write(Buffer.concat(this.#isCopying ? [COPY_FAIL, this.last] : [this.last]));
    this.#current = undefined;
    this.#isCopying = false;
  }

  async #pump(step: Step): Promise<void> {
    const isWanted = (): boolean => this.#current === step && !this.trip.lost;
    try {
      for await (const chunk of (sourceOf(step) as CopySource)()) {
        if (!isWanted()) return;
        this.link.write(copyData(chunk));
        await this.link.drained();
        // A source that never waits would keep us from hearing of an error or a signal.
        await nextTurn();
      }
      if (isWanted()) this.#sendNext(serialize.copyDone());
    } catch (error) {
      if (!isWanted()) return;
      this.trip.sourceError = error;
      this.#fail();
    }
  }

  async #sendWhole(): Promise<void> {
    const messages: Buffer[] = [];
    try {
      for (const step of this.#unsent) {
        messages.push(...step.messages);
        const source = sourceOf(step);
        if (!source) continue;
        for await (const chunk of source()) messages.push(copyData(chunk));
        messages.push(this.#isInterrupted ? COPY_FAIL : serialize.copyDone());
      }
    } catch (error) {
      this.trip.sourceError = error;
      messages.push(COPY_FAIL);
    }
    this.link.write(Buffer.concat([...messages, this.last]));
  }
}

const copyData = (chunk: Buffer | string): Buffer =>
  serialize.copyData(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
