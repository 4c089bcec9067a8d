import { fstatSync } from "node:fs";
import type { Frame } from "../protocol/frames.ts";
import { clockMs } from "./emitter.ts";

const TICK_MS = 250;
/** Work that ends sooner shows nothing. */
const DELAY_MS = 1000;
const CLEAR_LINE = "\r\x1b[K";

/** One line on stderr, which must be a terminal, that says how long a request has run and how far it has come. */
export class Progress {
  readonly #started = clockMs();
  readonly #timer = setInterval(() => this.#draw(), TICK_MS).unref();
  readonly #stdout = fstatSync(process.stdout.fd);
  #quietSince = this.#started;
  #isShown = false;
  #rows = 0;
  #total: number | undefined;
  #statements = 0;

  /** Call it before a frame is written, so that the two never share a line. */
  note(frame: Frame): void {
    if (frame.code === "result_rows") this.#rows += frame.rows_batch_count;
    else if (frame.code !== "result_start") this.#statements++;
    this.makeWay();
  }

  /** For rows that come in no frame: how many are done. */
  count(rows: number, total?: number): void {
    this.#rows = rows;
    this.#total = total;
  }

  /** Call it before anything else is written to stdout. */
  makeWay(): void {
    if (this.#stdout.isFile()) return;
    this.#quietSince = clockMs();
    if (process.stdout.isTTY) this.#clear();
    // A pager or filter may write to the terminal from now on, at moments that we can't know.
    else this.stop();
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#clear();
  }

  #draw(): void {
    if (clockMs() - this.#quietSince < DELAY_MS) return;
    const parts = [`${Math.floor((clockMs() - this.#started) / 1000)} s`];
    if (this.#statements > 0) parts.push(`statement ${this.#statements + 1}`);
    const counts = [this.#rows, this.#total].flatMap((count) => count?.toLocaleString("en") ?? []);
    if (this.#rows > 0) parts.push(`${counts.join(" of ")} rows`);
    const line = `working: ${parts.join(", ")} (Ctrl-C cancels)`;
    // A line that wrapped could not be cleared.
    process.stderr.write(CLEAR_LINE + line.slice(0, (process.stderr.columns || Infinity) - 1));
    this.#isShown = true;
  }

  #clear(): void {
    if (this.#isShown) process.stderr.write(CLEAR_LINE);
    this.#isShown = false;
  }
}
