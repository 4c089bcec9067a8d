import { MAX_SETTING } from "../protocol/limits.ts";
import type { Cancellation } from "./cancellation.ts";
import type { ConnectionHandle } from "./connection-handle.ts";
import type { RoundTrip } from "./round-trip.ts";

/** How far past its own timeouts the server may be before we step in. */
const GRACE_MS = 2000;
/** How long the server may take over a cancel before the network counts as gone. */
const CANCEL_MS = 5000;
/** How long rows that nobody will see are read after a cancel, where hanging up would lose nothing. */
const UNWANTED_MS = 1500;
const LAST_WORD_MS = 1000;

/** Stops a round trip on request, and notices when the network has gone silent under one. */
export class Watchdog {
  #timer: NodeJS.Timeout | undefined;
  #hangUp: NodeJS.Timeout | undefined;
  #cancellation: Promise<Cancellation | undefined> | undefined;
  #isOver = false;
  /** While we aren't reading, silence means nothing. */
  paused = false;

  /** `timeoutMs` is the longest that the server should take, or 0 if it has no limit. */
  constructor(
    readonly trip: RoundTrip,
    readonly connection: ConnectionHandle,
    timeoutMs: number,
    readonly onInterrupt?: () => void,
  ) {
    if (timeoutMs === 0) return;
    this.#afterSilence(Math.min(timeoutMs + GRACE_MS, MAX_SETTING), () => {
      trip.isOverdue = true;
      this.interrupt();
    });
  }

  heard(): void {
    this.#timer?.refresh();
  }

  readonly interrupt = (): void => {
    if (this.#cancellation) return;
    this.onInterrupt?.();
    this.#afterSilence(CANCEL_MS, () => void this.#giveUp());
    this.#cancellation = import("./cancellation.ts").then(({ Cancellation }) =>
      this.#isOver ? undefined : new Cancellation(this.connection, this.trip),
    );
  };

  /** Stops a read that has passed its cap. If no cancel works, the server stops when its rows can't be sent. */
  stop(): void {
    this.interrupt();
    this.#hangUp ??= setTimeout(() => {
      if (!this.connection.owner.isReplaceable) return;
      this.trip.isDropped = true;
      this.connection.close();
    }, UNWANTED_MS);
  }

  /** Ends the watch. A returned promise resolves once the connection may be used again. */
  finish(): Promise<void> | undefined {
    this.#isOver = true;
    clearTimeout(this.#timer);
    clearTimeout(this.#hangUp);
    return this.#cancellation?.then((cancellation) => cancellation?.settle());
  }

  #afterSilence(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => (this.paused ? this.heard() : action()), ms);
  }

  async #giveUp(): Promise<void> {
    this.#timer = undefined;
    await (await this.#cancellation)?.terminate();
    // A backend that was ended says so, which tells that its write was not kept.
    if (!this.#isOver)
      this.#afterSilence(LAST_WORD_MS, () => this.connection.close(new Error("the server stopped answering")));
  }
}
