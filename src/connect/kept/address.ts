// Where keepers listen, and how one is asked.
import { lstatSync, mkdirSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { stateFolder } from "../state-folder.ts";
import { type Ask, type KeeperAnswer, receive, send } from "./messages.ts";

/** macOS takes 103 bytes, and a keeper's own name adds its process id. Node would cut a longer path short. */
const MAX_PATH_BYTES = 95;
/** A keeper that takes longer to greet us has been stopped or is stuck. */
const GREETING_MS = 1000;

export const keepersFolder = (env: NodeJS.ProcessEnv): string => join(stateFolder(env), "keep");

/** The socket of the keeper for this identity. Throws unless only we can reach it, since it is told our passwords. */
export function socketPath(identity: string, env: NodeJS.ProcessEnv): string {
  const folder = keepersFolder(env);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const stats = lstatSync(folder);
  if (!stats.isDirectory() || stats.uid !== process.getuid?.() || stats.mode & 0o077) {
    throw new Error(`${folder} is not this user's alone`);
  }
  // A collision does no harm: the keeper compares the identity itself.
  let hash = 0;
  for (const character of identity) hash = (Math.imul(hash, 31) + character.charCodeAt(0)) >>> 0;
  const path = join(folder, hash.toString(36));
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) throw new Error(`${folder} is too long a path for a socket`);
  return path;
}

/** Rejects if no keeper answers. The socket is the caller's to close. */
export async function askKeeper(
  path: string,
  question: Ask,
  signal?: AbortSignal,
): Promise<readonly [KeeperAnswer, Socket]> {
  signal?.throwIfAborted();
  const socket = connect(path);
  const hangUp = (): void => void socket.destroy();
  const timer = setTimeout(hangUp, GREETING_MS);
  signal?.addEventListener("abort", hangUp);
  try {
    await receive(socket).finally(() => clearTimeout(timer));
    send(socket, question);
    return [await receive<KeeperAnswer>(socket), socket];
  } catch (error) {
    hangUp();
    throw error;
  } finally {
    signal?.removeEventListener("abort", hangUp);
  }
}
