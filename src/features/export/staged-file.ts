import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileFailure } from "../../core/files.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, flag, sentences } from "../../protocol/hint.ts";

/** Written under another name, so that the file appears only when it is complete. */
export class StagedFile {
  /** Absent for a device or a pipe, which is written in place. */
  readonly draft: string | undefined;
  readonly #target: string;
  #descriptor: number | undefined;

  /** `name` is the path as its caller gave it. */
  constructor(
    path: string,
    readonly name: string,
    readonly replaces: boolean,
  ) {
    const existing = this.#doing(() => (replaces ? fs.statSync : fs.lstatSync)(path, { throwIfNoEntry: false }));
    if (existing?.isDirectory()) throw fileFailure(`write ${name}`, new Error("it is a folder"));
    if (existing && !replaces) throw this.#exists();
    if (existing) this.#doing(() => fs.accessSync(path, fs.constants.W_OK));
    this.#target = existing?.isFile() ? fs.realpathSync(path) : path;
    if (!existing || existing.isFile()) this.draft = join(dirname(this.#target), `.afpsql-${randomUUID()}.partial`);
    // A private file stays private.
    this.#descriptor = this.#doing(() => fs.openSync(this.draft ?? path, this.draft ? "wx" : "w", existing?.mode));
    process.once("exit", this.discard);
  }

  write(bytes: Buffer): void {
    this.#doing(() => fs.writeFileSync(this.#descriptor as number, bytes));
  }

  /** Makes what was written outlast a power cut. */
  flush(): void {
    if (this.draft) this.#doing(() => fs.fsyncSync(this.#descriptor as number));
  }

  /** If this throws, the draft is still there. */
  publish(): void {
    const { draft } = this;
    this.#doing(() => {
      this.keep();
      if (!draft) return;
      // Taking the name first keeps the rename from replacing a file that has appeared meanwhile.
      if (!this.replaces) fs.closeSync(fs.openSync(this.#target, "wx"));
      fs.renameSync(draft, this.#target);
    });
  }

  /** Closes the draft, and leaves it on the disk. */
  keep(): void {
    process.off("exit", this.discard);
    const descriptor = this.#descriptor;
    this.#descriptor = undefined;
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }

  readonly discard = (): void => {
    this.keep();
    if (this.draft) fs.rmSync(this.draft, { force: true });
  };

  #exists(): Failure {
    return new Failure("invalid_request", `${this.name} already exists`, {
      hint: sentences("Choose another name.", advice`To replace it, add ${flag("overwrite")}.`),
    });
  }

  #doing<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === "EEXIST"
        ? this.#exists()
        : fileFailure(`write ${this.name}`, error);
    }
  }
}
