// The files that a request names. Every path from a caller goes through here.
import { constants } from "node:fs";
import { type FileHandle, open, realpath } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { Failure } from "../protocol/errors.ts";
import type { Caller } from "./caller.ts";

/** The absolute path that the caller means. Throws if it is beyond the caller's reach. */
export async function reachablePath({ files }: Caller, path: string): Promise<string> {
  if (!files) throw new Failure("invalid_request", "files can't be named here");
  if (path.includes("\0")) throw new Failure("invalid_request", "the path holds a NUL character");
  if (files === "anywhere") return resolve(path);
  const real = await withoutLinks(resolve(files.folder, path));
  const within = relative(files.folder, real);
  if (within !== "" && within.split(sep)[0] !== ".." && !isAbsolute(within)) return real;
  throw new Failure("invalid_request", `${path} is not inside the folder for files`, {
    hint: "Give a path relative to that folder. Links that lead out of it are not followed.",
  });
}

/** As far as the path exists, so that a refusal tells nothing of what lies outside the folder. */
async function withoutLinks(path: string): Promise<string> {
  return realpath(path).catch(async () => join(await withoutLinks(dirname(path)), basename(path)));
}

/** The caller closes it. Within a folder, only a regular file is opened. */
export async function openToRead(caller: Caller, path: string): Promise<FileHandle> {
  const reached = await reachablePath(caller, path);
  const isConfined = caller.files !== "anywhere";
  let file: FileHandle | undefined;
  try {
    file = await open(reached, isConfined ? constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK : "r");
    const stats = await file.stat();
    if (isConfined ? !stats.isFile() : stats.isDirectory()) throw new Error("it is not a file");
    return file;
  } catch (error) {
    await file?.close();
    throw fileFailure(`read ${path}`, error);
  }
}

/** `doing` completes "cannot …". The system's own message would repeat the call and the absolute path. */
export function fileFailure(doing: string, error: unknown): Failure {
  const { message } = error as Error;
  return new Failure("invalid_request", `cannot ${doing}: ${/^E[A-Z]+: ([^,]+)/.exec(message)?.[1] ?? message}`);
}
