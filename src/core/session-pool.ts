import type { Frame } from "../protocol/frames.ts";
import type { Call } from "./host.ts";
import type { Request } from "./request.ts";
import type { SessionQueue } from "./session-queue.ts";

const MAX_CONNECTIONS = 8;
/** How long a request holds the next one back. A write does so for longer, since what follows may look for its rows. */
const PATIENCE_MS = { read: 50, write: 1000 };
const SPARE_IDLE_MS = 30_000;
const RETRY_MS = 2000;
const LOGIN_MS = 2000;

interface Turn {
  readonly writes: boolean;
  readonly start: (queue: SessionQueue) => void;
}

/**
 * Connections to one database, for a caller that keeps nothing in a session. Requests run in order on the first.
 * Those behind a slow one pass it on a spare, except that a write never passes another write.
 */
export class SessionPool {
  readonly #waiting = new Set<Turn>();
  /** Each with the time from which it counts as slow. */
  readonly #running = new Map<SessionQueue, { readonly writes: boolean; readonly slowAt: number }>();
  /** Their requests wait for a person. They hold no other back, and take up no room in the pool. */
  readonly #idling = new Set<SessionQueue>();
  readonly #spares = new Set<SessionQueue>();
  readonly #closing = new AbortController();
  #opening: Promise<void> | undefined;
  #retryAt = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(readonly first: SessionQueue) {}

  /** As `run` of a queue. */
  run(request: Request, call: Call): Promise<Frame> {
    if (call.signal?.aborted) return this.first.run(request, call);
    return new Promise((resolve) => {
      const writes = request.command.commits === true;
      const leave = (): void => {
        this.#waiting.delete(turn);
        call.signal?.removeEventListener("abort", cancel);
      };
      // A queue answers a cancelled request at once.
      const cancel = (): void => {
        leave();
        resolve(this.first.run(request, call));
      };
      const start = async (queue: SessionQueue): Promise<void> => {
        leave();
        this.#running.set(queue, { writes, slowAt: performance.now() + PATIENCE_MS[writes ? "write" : "read"] });
        const whileIdle = <T>(wait: () => Promise<T>): Promise<T> => this.#whileIdle(queue, wait);
        const waits = request.inputs.wait_ms !== undefined;
        resolve(await queue.run(waits ? { ...request, caller: { ...request.caller, whileIdle } } : request, call));
        this.#idling.delete(queue);
        this.#running.delete(queue);
        this.#dispatch();
      };
      const turn = { writes, start };
      this.#waiting.add(turn);
      this.#dispatch();
      if (this.#waiting.has(turn)) call.signal?.addEventListener("abort", cancel);
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#opening;
    await Promise.all([this.first, ...this.#spares].map((queue) => queue.close()));
  }

  #whileIdle<T>(queue: SessionQueue, wait: () => Promise<T>): Promise<T> {
    this.#idling.add(queue);
    this.#running.set(queue, { writes: false, slowAt: 0 });
    this.#dispatch();
    return wait();
  }

  #dispatch(): void {
    clearTimeout(this.#timer);
    const running = [...this.#running.values()];
    const next = this.#next(running.some(({ writes }) => writes));
    if (!next) {
      if (this.#spares.size > 0) this.#after(SPARE_IDLE_MS, () => this.#shrink());
      return;
    }
    const free = [this.first, ...this.#spares].find((queue) => !this.#running.has(queue));
    const ms = Math.max(free ? 0 : this.#retryAt, ...running.map(({ slowAt }) => slowAt)) - performance.now();
    if (ms > 0) this.#after(ms, () => this.#dispatch());
    else if (!free && this.#mayBeLoggingIn) this.#after(PATIENCE_MS.read, () => this.#dispatch());
    else if (!free) this.#grow();
    else {
      next.start(free);
      if (this.#waiting.size > 0) this.#dispatch();
    }
  }

  /** A spare could then take the only place that the server has, and the first's request would fail. */
  get #mayBeLoggingIn(): boolean {
    const { slowAt = 0 } = this.#running.get(this.first) ?? {};
    const isEarly = slowAt > 0 && performance.now() < slowAt + LOGIN_MS;
    return isEarly && !this.first.sessions.some(({ hasConnected }) => hasConnected);
  }

  #next(isWriting: boolean): Turn | undefined {
    for (const turn of this.#waiting) if (!(turn.writes && isWriting)) return turn;
    return undefined;
  }

  #after(ms: number, action: () => void): void {
    this.#timer = setTimeout(action, ms).unref();
  }

  /** A spare is used only once it has connected. If the server has no room for it, requests wait as they would have. */
  #grow(): void {
    const { signal } = this.#closing;
    if (this.#opening || signal.aborted || 1 + this.#spares.size - this.#idling.size >= MAX_CONNECTIONS) return;
    this.#opening = this.first
      .spare(signal)
      .then(
        (spare) => void this.#spares.add(spare),
        () => {
          this.#retryAt = performance.now() + RETRY_MS;
        },
      )
      .finally(() => {
        this.#opening = undefined;
        this.#dispatch();
      });
  }

  #shrink(): void {
    for (const spare of this.#spares) {
      if (this.#running.has(spare)) continue;
      this.#spares.delete(spare);
      void spare.close();
    }
  }
}
