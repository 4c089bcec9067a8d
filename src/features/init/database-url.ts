// Finds where a project keeps its connection string. The string itself is never copied.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseDotenv } from "../../connect/dotenv.ts";
import { type ConnectionFlags, connectionFlag, given } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { readTextFile } from "../../protocol/text.ts";

type UrlSource = { readonly dsn_secret_env: string } | { readonly dsn_secret_file: string };

const KEY = "DATABASE_URL";
/** In the order in which frameworks let one override another. Files for production and tests are not guessed at. */
const FILES = [".env.development.local", ".env.local", ".env.development", ".env", "prisma/.env"];

/** The folder that holds `.git`, or else this one. */
export function projectFolder(): string {
  for (let folder = process.cwd(); folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, ".git"))) return folder;
  }
  return process.cwd();
}

export async function findUrl(flags: ConnectionFlags, env: NodeJS.ProcessEnv): Promise<UrlSource> {
  const other = given(flags).find(
    (name) => !["profile", "dsn_secret_env", "dsn_secret_file", "keep_open"].includes(name),
  );
  const where = advice`Name it with ${flag("dsn_secret_env", "NAME")} or ${flag("dsn_secret_file", "FILE#KEY")}.`;
  if (other)
    throw new Failure(
      "invalid_request",
      `init saves where a connection string is kept, so it can't take ${connectionFlag(other)}`,
      { hint: where },
    );
  if (flags.dsn_secret_env) return { dsn_secret_env: flags.dsn_secret_env };
  if (flags.dsn_secret_file) return { dsn_secret_file: resolve(flags.dsn_secret_file) };

  const paths = [...new Set([process.cwd(), projectFolder()])].flatMap((folder) =>
    FILES.map((file) => join(folder, file)),
  );
  for (const path of paths.filter(existsSync)) {
    const value = parseDotenv(await readTextFile(path), path, env)[KEY];
    // The variable wins, as it does for the project. But an agent may not be started with it, so an equal file is better.
    if (value && (!env[KEY] || env[KEY] === value)) return { dsn_secret_file: `${path}#${KEY}` };
  }
  if (env[KEY]) return { dsn_secret_env: KEY };
  throw new Failure("invalid_request", `${KEY} is not set, and is in none of ${FILES.join(", ")}`, { hint: where });
}
