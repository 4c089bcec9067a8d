// Claims make a proposal apply once. An apply takes one just before its commit, so the server alone decides what a
// claim came to, and nobody has to ask whether the process that took it still lives.
import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../../protocol/errors.ts";
import { linkOnce, onDisk, stagePrivate } from "./files.ts";
import { CLAIM, type Claim, FORMAT } from "./format.ts";

/** Holds each claim whose commit is not yet known to have happened or not, and its receipt. */
export const UNSETTLED = "unsettled";

export type Commit = NonNullable<Claim["commit"]>;
export type OpenClaim = Claim & { readonly commit: Commit };

function readClaim(path: string): Claim | undefined {
  try {
    return CLAIM.parse(JSON.parse(readFileSync(path, "utf8")));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new Failure("invalid_request", `the claim ${path} is damaged, or was made by a newer afpsql`);
  }
}

export class Claims {
  constructor(readonly folder: string) {}

  /** The claim that stands on `claimed`, if any, and the number of the attempt that it is or that would come next. */
  latest(claimed: string): { readonly attempt: number; readonly claim?: Claim } {
    for (let attempt = 0; ; attempt++) {
      const claim = readClaim(this.#path(claimed, attempt));
      if (!claim?.released) return { attempt, claim };
    }
  }

  /**
   * Puts the claim and its receipt on disk, so that a crash or a full disk can't leave a write without its undo.
   * Returns undefined if another claim stands.
   */
  take(receipt: string, sealedReceipt: string, commit: Omit<Commit, "attempt">): OpenClaim | undefined {
    const { attempt, claim: rival } = this.latest(commit.claimed);
    if (rival) return undefined;
    const claim = { format: FORMAT, receipt, commit: { ...commit, attempt } };
    return onDisk("save the receipt, so nothing was written", () => {
      let isTaken = false;
      try {
        stagePrivate(this.#unsettled(receipt, "claim"), JSON.stringify(claim), true).publish();
        // In place, so that a crash leaves no stray copy of its rows. Nothing reads it until the commit.
        writeFileSync(this.#unsettled(receipt, "receipt"), sealedReceipt, { mode: 0o600, flag: "wx", flush: true });
        isTaken = linkOnce(this.#unsettled(receipt, "claim"), this.#path(commit.claimed, attempt));
        return isTaken ? claim : undefined;
      } finally {
        if (!isTaken) this.#forget(receipt);
      }
    });
  }

  unsettled(): OpenClaim[] {
    return readdirSync(join(this.folder, UNSETTLED))
      .filter((name) => name.endsWith(".claim.json"))
      .flatMap((name) => readClaim(join(this.folder, UNSETTLED, name)) ?? [])
      .filter((claim): claim is OpenClaim => claim.commit !== undefined);
  }

  /** The commit happened. Several processes may learn that at once. */
  publish({ receipt }: OpenClaim): void {
    const published = join(this.folder, `${receipt}.receipt.json`);
    try {
      renameSync(this.#unsettled(receipt, "receipt"), published);
    } catch (error) {
      if (!existsSync(published)) throw error;
    }
    this.#forget(receipt);
  }

  /** The commit didn't happen. The file is marked and never removed, or a late release could remove the next claim. */
  release({ receipt, commit }: OpenClaim): void {
    const path = this.#path(commit.claimed, commit.attempt);
    const released: Claim = { format: FORMAT, receipt, released: true };
    if (readClaim(path)?.receipt === receipt) stagePrivate(path, JSON.stringify(released), true).publish();
    this.#forget(receipt);
  }

  #forget(receipt: string): void {
    for (const kind of ["receipt", "claim"] as const) rmSync(this.#unsettled(receipt, kind), { force: true });
  }

  #path(claimed: string, attempt: number): string {
    return join(this.folder, `${claimed}.claim${attempt > 0 ? `.${attempt}` : ""}.json`);
  }

  #unsettled(receipt: string, kind: "claim" | "receipt"): string {
    return join(this.folder, UNSETTLED, `${receipt}.${kind}.json`);
  }
}
