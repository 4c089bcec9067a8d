import { createWriteStream, openSync, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import type { Request } from "../../core/request.ts";
import { type Emit, Emitter } from "../../output/emitter.ts";
import { type Format, loadRenderer } from "../../output/formats.ts";
import { Failure } from "../../protocol/errors.ts";
import { isError } from "../../protocol/frames.ts";
import { type Cli, noted } from "../cli/cli.ts";
import { loadViews } from "../views.ts";
import type { Invocation } from "./arguments.ts";
import { usage } from "./getopt.ts";

/** Where frames go: stdout or the file of -o, and the file of -L. Errors always reach stdout. */
export class Outputs {
  readonly #files: { readonly path: string; readonly emitter: Emitter }[] = [];
  #isRedirected = false;

  constructor(readonly cli: Cli) {}

  async openFiles({ outputFile, logFile }: Invocation, format: Format): Promise<void> {
    if (outputFile?.startsWith("|")) throw usage("-o can't pipe to a command", "Pipe stdout instead.");
    if (logFile) await this.#add(logFile, "a", format);
    if (outputFile) await this.#add(outputFile, "w", format);
    this.#isRedirected = Boolean(outputFile);
  }

  /** Runs a request and writes its frames. */
  async show(request: Request): Promise<void> {
    const { emitter, queue, defaults, shutdown } = this.cli;
    const stdout = emitter.open({}, undefined, noted);
    const files = this.#files.map((file) => file.emitter.open({}, undefined, noted));
    const write =
      (method: "emit" | "finish"): Emit =>
      (frame, source) => {
        const responders = this.#isRedirected && !isError(frame) ? files : [stdout, ...files];
        const waits = responders.map((responder) => responder[method](noted(frame), source)).filter(Boolean);
        return waits.length > 0 ? Promise.all(waits).then(() => {}) : undefined;
      };
    const frame = await queue.run(request, { defaults, signal: shutdown.signal, emit: write("emit") });
    if (frame.code !== "done") await write("finish")(frame);
  }

  async close(): Promise<void> {
    for (const { path, emitter } of this.#files) {
      await finished(emitter.out.end()).catch((error) => {
        throw new Failure("internal_error", `could not write ${path}: ${error.message}`);
      });
    }
  }

  async #add(path: string, flags: "a" | "w", format: Format): Promise<void> {
    const emitter = new Emitter(openFile(path, flags), () => this.cli.shutdown.begin(1));
    emitter.render = await loadRenderer(format, { isTerminal: false, colour: false }, loadViews);
    this.#files.push({ path, emitter });
  }
}

function openFile(path: string, flags: string): WriteStream {
  try {
    return createWriteStream(path, { fd: openSync(path, flags) });
  } catch (error) {
    throw new Failure("invalid_request", `cannot open ${path} for writing: ${(error as Error).message}`);
  }
}
