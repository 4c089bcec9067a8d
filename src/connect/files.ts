// Where a user's own files are, on each operating system.
import { homedir, userInfo } from "node:os";
import { join } from "node:path";
import { Failure } from "../protocol/errors.ts";

export const IS_WINDOWS = process.platform === "win32";

/** Undefined with no HOME and no passwd entry, as in a container that runs under an arbitrary uid. */
export function findHome(env: NodeJS.ProcessEnv): string | undefined {
  try {
    return env.HOME || homedir() || undefined;
  } catch {
    return undefined;
  }
}

export function homeFolder(env: NodeJS.ProcessEnv, hint = "Set HOME."): string {
  const home = findHome(env);
  if (home) return home;
  throw new Failure("invalid_request", "this needs a home folder, and the process's user has none", { hint });
}

/** Where libpq looks for a file of the user's. Empty if there is no such folder. */
export function libpqFile(env: NodeJS.ProcessEnv, inHome: string, inAppData: string): string {
  if (IS_WINDOWS) return env.APPDATA ? join(env.APPDATA, "postgresql", inAppData) : "";
  const home = findHome(env);
  return home ? join(home, inHome) : "";
}

/** Whether a file's mode has any of these bits. Windows has no modes, and libpq checks none there. */
export function allowsOthers(mode: number, bits: number): boolean {
  return !IS_WINDOWS && (mode & bits) !== 0;
}

/** Who is at this process, for the record. */
export function operatorName(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}
