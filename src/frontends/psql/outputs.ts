import { createWriteStream, openSync, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import type { Request } from "../../core/sql-inputs.ts";
import { Emitter, type Responder } from "../../output/emitter.ts";
import { type Format, loadRenderer } from "../../output/formats.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { type Cli, noted } from "../cli/cli.ts";
import type { Invocation } from "./arguments.ts";
import { usage } from "./getopt.ts";

export const isError = (frame: Frame): boolean => frame.code === "error" || frame.code === "sql_error";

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

  open(request: Request): Responder {
    const stdout = this.cli.emitter.open({}, request, noted);
    const files = this.#files.map(({ emitter }) => emitter.open({}, request, noted));
    const write = (method: keyof Responder, frame: Frame): Promise<void> | undefined => {
      const responders = this.#isRedirected && !isError(frame) ? files : [stdout, ...files];
      const waits = responders.map((responder) => responder[method](noted(frame))).filter(Boolean);
      return waits.length > 0 ? Promise.all(waits).then(() => {}) : undefined;
    };
    return { emit: (frame) => write("emit", frame), finish: (frame) => write("finish", frame) };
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
    emitter.render = await loadRenderer(format, { isTerminal: false, colour: false });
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
