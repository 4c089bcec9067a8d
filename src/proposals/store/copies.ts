// A record in a file of the user's own, as `--out` writes it.

import { existsSync, readFileSync, statSync } from "node:fs";
import type { Kind, Records, Store } from "../../core/store.ts";
import { Failure } from "../../protocol/errors.ts";
import { DAY_MS } from "../../protocol/limits.ts";
import { MAX_RECORD_BYTES, onDisk, readRecordFile, stagePrivate } from "./files.ts";
import { isId, KEPT_MS } from "./records.ts";
import { openingOf } from "./seal.ts";

/** `name` is an id, or the path of a copy. */
export async function loadRecord<K extends Kind>(store: Store, kind: K, name: string): Promise<Records[K]> {
  if (!isId(name) && existsSync(name)) return store.unseal(kind, readRecordFile(kind, name, name), name);
  const record = await store.get(kind, name);
  if (record) return record;
  throw new Failure("invalid_request", `there is no ${kind} ${name}`, {
    hint: `Give the id from a ${kind} frame. They are kept for ${KEPT_MS[kind] / DAY_MS} days in ${store.location}.`,
  });
}

/** Replaces no file but an empty one or an earlier copy. */
export function writeCopy<K extends Kind>(store: Store, kind: K, record: Records[K], path: string): void {
  const text = store.seal(kind, record);
  onDisk(`write ${path}`, () => {
    if (!isReplaceable(path, kind)) throw new Error(`it exists and is not a ${kind}`);
    stagePrivate(path, text).publish();
  });
}

function isReplaceable(path: string, kind: Kind): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return true;
  if (!stats.isFile() || stats.size > MAX_RECORD_BYTES) return false;
  return stats.size === 0 || readFileSync(path, "utf8").startsWith(openingOf(kind));
}
