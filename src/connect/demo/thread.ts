import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import type { WorkerCall, WorkerCalls, WorkerReply } from "./messages.ts";
import { startTicking } from "./ticker.ts";

/** The main thread's handle on PGlite. It takes one call at a time. */
export class Thread {
  readonly #name = `afpsql-demo-${randomUUID()}`;
  readonly #worker = new Worker(join(import.meta.dirname, "demo-worker.js"), {
    name: this.#name,
    // The host's own options, such as a loader or a debugger's port, are not meant for this thread.
    execArgv: [],
    // Enough for PostgreSQL's own check of its depth to come first.
    resourceLimits: { stackSizeMb: 64 },
  });
  #pending: { resolve(value: never): void; reject(error: unknown): void } | undefined;
  #ended: unknown;
  #onChunk: ((chunk: Uint8Array) => void) | undefined;

  constructor() {
    const end = (cause: unknown): void => {
      this.#ended ??= cause;
      this.#pending?.reject(this.#ended);
    };
    this.#worker
      .on("message", (answer: WorkerReply) =>
        "chunk" in answer ? this.#onChunk?.(answer.chunk) : this.#pending?.resolve(answer.value as never),
      )
      .on("error", end)
      .on("exit", () => end(new Error("the demo database stopped")));
  }

  call<Name extends keyof WorkerCalls>(
    name: Name,
    ...args: Parameters<WorkerCalls[Name]>
  ): ReturnType<WorkerCalls[Name]> {
    return new Promise((resolve, reject) => {
      if (this.#ended) return reject(this.#ended);
      this.#pending = { resolve, reject };
      this.#worker.postMessage({ name, args } satisfies WorkerCall);
    }) as ReturnType<WorkerCalls[Name]>;
  }

  /** As the call of that name, with timeouts and cancel at work. */
  exchange(bytes: Buffer, shared: Int32Array, onChunk: (chunk: Uint8Array) => void): Promise<boolean> {
    this.#onChunk = onChunk;
    return this.call("exchange", new Uint8Array(bytes), shared).finally(startTicking(this.#name));
  }

  /** To PostgreSQL this is a crash, from which it recovers at the next start. */
  async kill(): Promise<void> {
    await this.#worker.terminate();
  }
}
