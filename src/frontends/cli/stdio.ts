import { isatty } from "node:tty";
import type { Stdio, WriteBytes } from "../../core/outlet.ts";
import { Emitter } from "../../output/emitter.ts";
import type { RowFormat } from "../../output/formats.ts";
import type { Progress } from "../../output/progress.ts";
import { printable } from "../../output/terminal.ts";
import { errorFrame, Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { RawJson } from "../../protocol/raw-json.ts";

interface StdioTerms {
  /** Where data goes: stdout, or psql mode's file. */
  readonly output: Emitter;
  readonly format?: RowFormat;
  readonly isHeadless?: boolean;
  readonly progress?: Progress;
  /** Hears that the output is about to carry data. */
  onTaken(): void;
}

/** The standard streams, as one command may use them for data. */
export class ProcessStdio implements Stdio {
  readonly format: RowFormat | undefined;
  readonly isHeadless: boolean | undefined;
  isOutputTaken = false;
  #isInputTaken = false;
  #rows = 0;
  #results: typeof import("../../features/export/results.ts") | undefined;

  constructor(readonly terms: StdioTerms) {
    this.format = terms.format;
    this.isHeadless = terms.isHeadless;
  }

  get isRedirected(): boolean {
    return this.terms.output.out !== process.stdout;
  }

  /** Call it before `remainderOf`. */
  async load(): Promise<void> {
    if (this.format) this.#results = await import("../../features/export/results.ts");
  }

  takeInput(): AsyncIterable<Buffer> {
    if (isatty(0)) {
      throw new Failure("invalid_request", "the data must come on stdin, which is a terminal", {
        hint: "Pipe the data in, or redirect a file with <.",
      });
    }
    if (this.#isInputTaken || process.stdin.readableEnded) {
      throw new Failure("invalid_request", "the data must come on stdin, which has been read already", {
        hint: "In a file, put a COPY's data in the lines after it, and then a line that holds only \\.",
      });
    }
    this.#isInputTaken = true;
    return process.stdin;
  }

  takeOutput(): WriteBytes {
    const { output, progress, onTaken } = this.terms;
    if (!this.isOutputTaken) {
      onTaken();
      if (!this.isRedirected) output.out.once("error", reportFailedWrite);
    }
    this.isOutputTaken = true;
    const isTerminal = !this.isRedirected && process.stdout.isTTY;
    return (bytes, rows) => {
      this.#rows += rows;
      this.progress(this.#rows);
      progress?.makeWay();
      return output.send([isTerminal ? bytes.toString().replace(/[^\n\t]+/g, printable) : bytes]);
    };
  }

  progress(rows: number, total?: number): void {
    this.terms.progress?.count(rows, total);
  }

  /** Writes the rows of a frame in the format, if there is one. Gives what is left to say of the frame. */
  remainderOf(frame: Frame): Frame | undefined {
    if (!this.format && !this.isOutputTaken) return frame;
    if (frame.code === "export" && this.isOutputTaken) return frame.notices && frame;
    // The output's own failure was the cause.
    if (frame.code === "error" && frame.error_code === "cancelled" && this.terms.output.isClosed) return undefined;
    if (frame.code === "result_end") return frame.notices && frame;
    if (frame.code !== "result") return frame;
    if (frame.columns.length > 0) {
      if (!this.#results) return frame;
      this.#results.writeResult(
        frame,
        { format: this.format, isHeadless: this.isHeadless, numbers: "exact" },
        this.takeOutput(),
      );
    }
    return frame.notices || frame.hint || frame.truncated ? { ...frame, rows: new RawJson("[]") } : undefined;
  }

  /** A read that is still waiting would keep the process alive. */
  close(): void {
    if (this.#isInputTaken) process.stdin.destroy();
  }
}

/** A reader such as `head` leaves on purpose, and a full disk doesn't. */
function reportFailedWrite({ code, message }: NodeJS.ErrnoException): void {
  if (code === "EPIPE") return;
  const failure = new Failure("internal_error", `could not write to stdout: ${message}`);
  void new Emitter(process.stderr).open().finish(errorFrame(failure));
}
