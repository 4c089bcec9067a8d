// Runs the operator's program for a password. No error quotes the command or its output: either may hold a secret.
import { spawn } from "node:child_process";
import { cancelled, type Failure } from "../protocol/errors.ts";
import { connectFailed } from "./failures.ts";
import type { PasswordCommand } from "./libpq/settings.ts";
import type { Endpoint } from "./target.ts";

/** For connect_timeout=0, which must not let a stuck program hold a session for ever. */
const LONGEST_MS = 60_000;
const MAX_OUTPUT_BYTES = 64 * 1024;
const HAS_PROCESS_GROUPS = process.platform !== "win32";

function failed(problem: string, hint = "Run it yourself to see why: afpsql shows none of its output."): Failure {
  return connectFailed("password", `the password command ${problem}`, hint);
}

function environmentOf({ env }: PasswordCommand, { host, port, user, database }: Endpoint): NodeJS.ProcessEnv {
  return {
    ...env,
    // A command that calls afpsql would otherwise run itself again.
    AFPSQL_PASSWORD_COMMAND: undefined,
    AFPSQL_LOGIN_HOST: host,
    AFPSQL_LOGIN_PORT: `${port}`,
    AFPSQL_LOGIN_USER: user,
    AFPSQL_LOGIN_DBNAME: database,
  };
}

function outputOf(command: PasswordCommand, login: Endpoint, timeoutMs: number, signal?: AbortSignal): Promise<Buffer> {
  const [program = "", ...args] = command.words;
  const child = spawn(program, args, {
    cwd: command.folder,
    env: environmentOf(command, login),
    // Our stdin may be a pipe's requests.
    stdio: ["ignore", "pipe", "ignore"],
    detached: HAS_PROCESS_GROUPS,
    windowsHide: true,
  });
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const stop = (failure: Failure): void => {
      reject(failure);
      child.stdout.destroy();
      try {
        if (child.pid) process.kill(HAS_PROCESS_GROUPS ? -child.pid : child.pid, "SIGKILL");
      } catch {
        // It has ended already.
      }
    };
    const expire = (): void => stop(failed(`timed out after ${timeoutMs / 1000} s`, "connect_timeout sets the wait."));
    const abort = (): void => stop(cancelled());
    const timer = setTimeout(expire, timeoutMs);
    signal?.addEventListener("abort", abort);
    child.stdout.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_OUTPUT_BYTES) stop(failed(`printed more than the limit of ${MAX_OUTPUT_BYTES} bytes`));
    });
    child.on("error", ({ code }: NodeJS.ErrnoException) => {
      reject(failed(`could not be started (${code})`, "Its first word must be a program. No shell reads it."));
    });
    child.on("close", (status, killedBy) => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (status === 0) resolve(Buffer.concat(chunks));
      else reject(failed(`ended with ${killedBy ?? `status ${status}`}`));
    });
  });
}

/** The first line that the command prints. */
export async function passwordFromCommand(
  command: PasswordCommand,
  login: Endpoint,
  timeoutMs: number,
  signal?: AbortSignal,
): Promise<string> {
  if (signal?.aborted) throw cancelled();
  const output = await outputOf(command, login, timeoutMs || LONGEST_MS, signal);
  const [password] = new TextDecoder().decode(output).split(/\r?\n/);
  if (!password) throw failed("printed no password");
  if (password.includes("\0")) throw failed("printed a NUL character");
  return password;
}
