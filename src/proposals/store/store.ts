// The state folder: proposals, approvals, receipts, and the claims that make a proposal apply once.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { Failure } from "../../protocol/errors.ts";
import { MAX_TTL_MS } from "../../protocol/limits.ts";
import { decodeText } from "../../protocol/text.ts";
import { Claims, UNSETTLED } from "./claims.ts";
import { linkOnce, onDisk, randomHex, stagePrivate } from "./files.ts";
import type { Kind, Records } from "./format.ts";
import { openingOf, sealed, unsealed } from "./seal.ts";

const DAY_MS = 24 * 3600 * 1000;
const RECEIPT_MS = 30 * DAY_MS;
/** A claim outlasts whatever could still be applied under its name. */
const KEPT_MS: Readonly<Record<string, number>> = {
  proposal: MAX_TTL_MS,
  hold: MAX_TTL_MS,
  approval: MAX_TTL_MS,
  receipt: RECEIPT_MS,
  claim: RECEIPT_MS + MAX_TTL_MS,
};
const ID = /^(prp|rcp)_[0-9a-f]{16}$/;
const OWN_FILE = /^(?:prp|rcp)_[0-9a-f]{16}\.(\w+)(?:\.\d+)?\.json/;
const MAX_FILE_BYTES = 500 * 1024 * 1024;

export const newId = (kind: "proposal" | "receipt"): string => `${kind === "proposal" ? "prp" : "rcp"}_${randomHex(8)}`;

/** When each folder was last pruned by this process. */
const prunedAt = new Map<string, number>();

export class Store {
  readonly claims: Claims;
  readonly #key: Buffer;

  constructor(readonly folder: string) {
    this.claims = new Claims(folder);
    this.#key = onDisk(`use the state folder ${folder} (AFPSQL_STATE_DIR)`, () => {
      mkdirSync(join(folder, UNSETTLED), { recursive: true, mode: 0o700 });
      this.#prune();
      const path = join(folder, "seal.key");
      if (!existsSync(path)) {
        const key = stagePrivate(path, randomHex(32), true);
        linkOnce(key.path, path);
        key.discard();
      }
      return readFileSync(path);
    });
  }

  /** `copy` is the path of a further file to write. */
  save<K extends Kind>(kind: K, record: Records[K], copy?: string): void {
    const text = this.sealed(kind, record);
    if (copy !== undefined) onDisk(`write ${copy}`, () => stagePrivate(replaceable(copy, kind), text).publish());
    onDisk(`save the ${kind}`, () => stagePrivate(this.#path(record.id, kind), text).publish());
  }

  sealed<K extends Kind>(kind: K, record: Records[K]): string {
    return sealed(this.#key, kind, record);
  }

  has(kind: Kind, id: string): boolean {
    return ID.test(id) && existsSync(this.#path(id, kind));
  }

  find<K extends Kind>(kind: K, id: string): Records[K] | undefined {
    if (!this.has(kind, id)) return undefined;
    const record = this.#read(kind, this.#path(id, kind), `the ${kind} ${id}`);
    if (record.id !== id) throw new Failure("invalid_request", `the file of the ${kind} ${id} holds another ${kind}`);
    return record;
  }

  /** `name` is an id, or the path of a copy. */
  load<K extends Kind>(kind: K, name: string): Records[K] {
    const record = ID.test(name) || !existsSync(name) ? this.find(kind, name) : this.#read(kind, name, name);
    if (record) return record;
    throw new Failure("invalid_request", `there is no ${kind} ${name}`, {
      hint: `Give the id from a ${kind} frame. They are kept for ${(KEPT_MS[kind] ?? 0) / DAY_MS} days in ${this.folder}.`,
    });
  }

  #read<K extends Kind>(kind: K, path: string, what: string): Records[K] {
    const bytes = onDisk(`read ${what}`, () => {
      const stats = statSync(path);
      if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error(`it is not the file of a ${kind}`);
      return readFileSync(path);
    });
    return unsealed(this.#key, kind, decodeText(bytes, what), what);
  }

  #path(id: string, kind: Kind): string {
    return join(this.folder, `${id}.${kind}.json`);
  }

  #prune(): void {
    const now = Date.now();
    if (now - (prunedAt.get(this.folder) ?? 0) < DAY_MS) return;
    prunedAt.set(this.folder, now);
    const folders = [this.folder, join(this.folder, UNSETTLED)];
    for (const path of folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))) {
      const kept = KEPT_MS[OWN_FILE.exec(basename(path))?.[1] ?? ""];
      const written = kept ? statSync(path, { throwIfNoEntry: false })?.mtimeMs : undefined;
      if (kept && written !== undefined && now - written > kept) rmSync(path, { force: true });
    }
  }
}

function replaceable(path: string, kind: Kind): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  const isOurs = (): boolean => readFileSync(path, "utf8").startsWith(openingOf(kind));
  if (!stats || (stats.isFile() && stats.size <= MAX_FILE_BYTES && (stats.size === 0 || isOurs()))) return path;
  throw new Error(`it exists and is not a ${kind}`);
}
