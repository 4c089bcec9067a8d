import { mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { IS_WINDOWS } from "../files.ts";

/** macOS's limit, which is a little below Linux's. */
const MAX_SOCKET_PATH_BYTES = 103;

/** How the sockets that a folder lists are reached. */
interface Addresses {
  of(name: string): string;
  /** Makes a socket that is listening appear in the folder. */
  list(name: string): void;
  /** Sockets that are open stay so. */
  dispose(): void;
}

/** `name` is one of the names, which are all as long. */
export function addressesIn(folder: string, name: string): Addresses {
  if (IS_WINDOWS) {
    // Named pipes live outside the file system, so an empty file stands for each.
    const list = (each: string): void => writeFileSync(join(folder, each), "");
    return { of: (each) => `\\\\.\\pipe\\afpsql-demo-${each}`, list, dispose(): void {} };
  }
  if (Buffer.byteLength(join(folder, name)) <= MAX_SOCKET_PATH_BYTES) {
    return { of: (each) => join(folder, each), list(): void {}, dispose(): void {} };
  }
  // Not TMPDIR, which may be as long.
  const shortcut = mkdtempSync("/tmp/afpsql-");
  symlinkSync(folder, join(shortcut, "lock"));
  return {
    of: (each) => join(shortcut, "lock", each),
    list(): void {},
    dispose: () => rmSync(shortcut, { recursive: true }),
  };
}
