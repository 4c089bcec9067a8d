import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { homeFolder } from "../../connect/files.ts";
import { shellLine } from "../../connect/transports/words.ts";
import type { Caller } from "../../core/caller.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, flag } from "../../protocol/hint.ts";
import type { FileStatus, InstallAction, WrapperFrame } from "./frames.ts";
import { manageFiles } from "./managed-file.ts";

export function manageWrapper(
  action: InstallAction,
  binDir: string | undefined,
  { env, readOnly }: Caller,
): WrapperFrame {
  if (readOnly && action === "install") {
    throw new Failure("invalid_request", "afpsql-readonly can't install the wrapper, since psql mode may write");
  }
  const path = resolve(binDir ?? join(homeFolder(env), ".local", "bin"), "psql");
  // By full path, so that it also works where PATH is bare, as under cron.
  const command = shellLine([process.execPath, join(import.meta.dirname, "..", "bin", "afpsql.cjs")]);
  // On Windows too, for Git Bash. A batch file would let cmd.exe run what follows a & in the SQL.
  const body = `#!/bin/sh\nexec ${command} --mode psql "$@"\n`;
  const [status] = manageFiles(
    [{ path, body, mode: 0o755, comment: (text) => `# ${text}`, facts: { wrapper_path: path } }],
    {
      action,
      hint: advice`Move it away, or choose another folder with ${flag("bin_dir")}.`,
    },
  ) as [FileStatus & { wrapper_path: string }];

  const isActive = status.managed && psqlInPath(env) === realpathSync(path);
  const hint = status.managed && !isActive ? `Put ${dirname(path)} in PATH, ahead of any other psql.` : undefined;
  return { code: `psql_${action}`, ...status, active_in_path: isActive, hint };
}

function psqlInPath({ PATH = "" }: NodeJS.ProcessEnv): string | undefined {
  const found = PATH.split(delimiter)
    .map((folder) => resolve(folder, "psql"))
    .find(isProgram);
  return found && realpathSync(found);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
