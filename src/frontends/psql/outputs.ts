import { createWriteStream, openSync, type WriteStream } from "node:fs";
import { finished } from "node:stream/promises";
import type { Request } from "../../core/request.ts";
import { type Emit, Emitter } from "../../output/emitter.ts";
import { type Format, loadRenderer } from "../../output/formats.ts";
import { Failure } from "../../protocol/errors.ts";
import { isError } from "../../protocol/frames.ts";
import { type Cli, noted } from "../cli/cli.ts";
import { ProcessStdio } from "../cli/stdio.ts";
import { loadViews } from "../views.ts";
import type { Invocation } from "./arguments.ts";
import { usage } from "./getopt.ts";

interface OutputFile {
  readonly path: string;
  readonly emitter: Emitter;
}

/** Where frames and data go: stdout or the file of -o. Frames also go to the file of -L, and errors are always shown. */
export class Outputs {
  constructor(
    readonly cli: Cli,
    readonly invocation: Invocation,
    readonly output?: OutputFile,
    readonly log?: OutputFile,
  ) {}

  static async open(cli: Cli, invocation: Invocation, format: Format): Promise<Outputs> {
    const { outputFile, logFile } = invocation;
    if (outputFile?.startsWith("|")) throw usage("-o can't pipe to a command", "Pipe stdout instead.");
    const opened = async (path: string | undefined, flags: "a" | "w"): Promise<OutputFile | undefined> => {
      if (!path) return undefined;
      const emitter = new Emitter(openFile(path, flags), () => cli.shutdown.begin(1));
      emitter.render = await loadRenderer(format, { isTerminal: false, colour: false }, loadViews);
      return { path, emitter };
    };
    const log = await opened(logFile, "a");
    return new Outputs(cli, invocation, await opened(outputFile, "w"), log);
  }

  /** Runs a request and writes its frames. */
  async show(request: Request): Promise<void> {
    const { cli } = this;
    const { queue, defaults, shutdown } = cli;
    let shown = cli.emitter.open({}, undefined, noted);
    let redirected = this.output?.emitter.open({}, undefined, noted);
    const logged = this.log?.emitter.open({}, undefined, noted);
    const onTaken = (): void => {
      cli.reserveStdout();
      [shown, redirected] = [cli.emitter.open({}, undefined, noted), undefined];
    };
    const output = this.output?.emitter ?? cli.stdout;
    const stdio = new ProcessStdio({ output, format: cli.rowFormat, isHeadless: this.invocation.tuplesOnly, onTaken });
    await stdio.load();
    if (cli.rowFormat) stdio.takeOutput();

    const write =
      (method: "emit" | "finish"): Emit =>
      (frame, source) => {
        const said = stdio.remainderOf(noted(frame));
        const waits = [
          said && (!redirected || isError(said)) && shown[method](said, source),
          said && redirected?.[method](said, source),
          logged?.[method](frame, source),
        ].filter(Boolean);
        return waits.length > 0 ? Promise.all(waits).then(() => {}) : undefined;
      };
    const call = { defaults, signal: shutdown.signal, emit: write("emit") };
    const frame = await queue.run({ ...request, caller: { ...request.caller, stdio } }, call);
    stdio.close();
    if (frame.code !== "done") await write("finish")(frame);
  }

  async close(): Promise<void> {
    for (const { path, emitter } of [this.log, this.output].filter((file) => file !== undefined)) {
      await finished(emitter.out.end()).catch((error) => {
        throw new Failure("internal_error", `could not write ${path}: ${error.message}`);
      });
    }
  }
}

function openFile(path: string, flags: string): WriteStream {
  try {
    return createWriteStream(path, { fd: openSync(path, flags) });
  } catch (error) {
    throw new Failure("invalid_request", `cannot open ${path} for writing: ${(error as Error).message}`);
  }
}
