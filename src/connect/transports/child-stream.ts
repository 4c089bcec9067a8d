import { type ChildProcessWithoutNullStreams as Child, type StdioOptions, spawn } from "node:child_process";
import { Duplex } from "node:stream";
import type { Failure } from "../../protocol/errors.ts";
import { IS_WINDOWS } from "../files.ts";
import type { Argv } from "./words.ts";

const KEPT_OUTPUT = 2000;

/** Time for the child to pass our goodbye on, without which the server logs a broken connection. */
const GOODBYE_MS = 25;

/** Reads a process group's id, and kills the group when its input closes, as it does however afpsql ends. */
const WATCHDOG = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }';
/** The child tells the watchdog itself, so that there is no moment at which a SIGKILL to afpsql would strand it. */
const LAUNCHER = 'echo $$ >&3 && exec "$@" 3>&-';

/** Starts a command in a process group of its own. `kill` ends that group and its watchdog. */
function spawnWatched(command: Argv, env: NodeJS.ProcessEnv): { child: Child; kill(): void } {
  if (IS_WINDOWS) {
    // There is no shell and no need of one: Node puts its children in a job that ends with it.
    const child = spawn(command[0], command.slice(1), { env, windowsHide: true });
    return { child, kill: () => child.kill() };
  }
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  const stdio: StdioOptions = ["pipe", "pipe", "pipe", watchdog.stdin];
  const child = spawn("/bin/sh", ["-c", LAUNCHER, "afpsql", ...command], { env, detached: true, stdio }) as Child;
  watchdog.on("error", (error) => child.emit("error", error));
  const kill = (): void => {
    if (!watchdog.killed && watchdog.kill("SIGKILL") && child.pid) {
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {
        // The group is empty already.
      }
    }
  };
  return { child, kill };
}

interface ChildOptions {
  readonly env: NodeJS.ProcessEnv;
  /** The output that comes just before the server's bytes, if any does. */
  readonly marker?: string;
  /** Turns the end of what a failed child printed into an error. */
  explain(output: string): Failure;
}

/** A child's stdin and stdout as one stream. The child has no terminal to prompt on, and ends with the stream. */
export class ChildStream extends Duplex {
  readonly #child: Child;
  readonly #kill: () => void;
  #output = "";
  /** What has arrived while the marker is awaited. */
  #prelude: string | undefined;

  constructor(
    command: Argv,
    private readonly options: ChildOptions,
  ) {
    super();
    this.#prelude = options.marker && "";
    const { child, kill } = spawnWatched(command, options.env);
    this.#child = child;
    this.#kill = kill;
    // The exit status says more than a broken pipe does.
    child.stdin.on("error", () => {});
    child.stdout.on("data", (chunk: Buffer) => this.#receive(chunk));
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#output = (this.#output + text).slice(-KEPT_OUTPUT);
    });
    child
      .on("error", (error) => this.destroy(options.explain(error.message)))
      .on("exit", kill)
      .on("close", (status, signal) => {
        if (status === 0 && this.#prelude === undefined) return this.push(null);
        const said = `${this.#output}\n${this.#prelude ?? ""}`.trim().replace(/\s*\n\s*/g, " ");
        return this.destroy(options.explain(said || `${command[0]} ended with ${signal ?? `status ${status}`}`));
      });
  }

  #receive(chunk: Buffer): void {
    const { marker = "" } = this.options;
    let bytes = chunk;
    if (this.#prelude !== undefined) {
      const text = this.#prelude + chunk.toString("latin1");
      const at = text.indexOf(marker);
      this.#prelude = at < 0 ? text.slice(-KEPT_OUTPUT) : undefined;
      bytes = Buffer.from(at < 0 ? "" : text.slice(at + marker.length), "latin1");
    }
    if (bytes.length > 0 && !this.push(bytes)) this.#child.stdout.pause();
  }

  override _read(): void {
    this.#child.stdout.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.#child.stdin.write(chunk)) done();
    else this.#child.stdin.once("drain", done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    const child = this.#child;
    const timer = setTimeout(() => {
      this.#kill();
      for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
      child.unref();
    }, GOODBYE_MS);
    child.on("close", () => clearTimeout(timer)).stdin.end();
    done(error);
  }
}
