import type { Node } from "libpg-query";
import { checkStrings } from "../../db/transaction-steps.ts";
import { asKnownError, SqlError } from "../../protocol/errors.ts";
import type { Json } from "../../protocol/json.ts";
import { parseOne, traitsOf } from "../../sql/classify.ts";
import type { Parser } from "../../sql/parser.ts";
import { applyChanges, applyUnparsed } from "./changes.ts";
import { Editor } from "./editor.ts";
import type { Inventory } from "./inventory.ts";
import { type Knowledge, Ledger, type Origin } from "./ledger.ts";
import type { Prober } from "./prober.ts";
import { review } from "./review.ts";
import { endedBy, type Setting, settingsOf } from "./settings.ts";
import { type Case, dependsOn, questionAbout, type Verdict, verdictsOn } from "./verdicts.ts";

/** Statements that share a round trip hold their locks together, so their number is bounded. */
const BATCH = 100;

type Report = (verdict: Verdict) => Promise<void> | void;

/** Checks statements in order, each against the database as those before it would have left it. */
export class Checker {
  #queue: { readonly subject: Case | Verdict; readonly report: Report }[] = [];
  #count = 0;

  readonly knowledge: Knowledge;

  constructor(
    readonly prober: Prober,
    readonly parser: Parser,
    inventory: Inventory,
  ) {
    this.knowledge = { inventory, ledger: new Ledger() };
  }

  /** `report` is called in its turn, at the latest by `flush`. */
  async check(sql: string, params: readonly Json[], place: string, report: Report): Promise<void> {
    const origin = { order: ++this.#count, place };
    const editor = new Editor(this.knowledge, origin);
    const connection = await this.prober.session.connection(this.prober.guard.signal);
    let statement: Node;
    try {
      checkStrings(connection, [{ sql }]);
      statement = await parseOne(sql);
      traitsOf(statement);
    } catch (error) {
      // One broken CREATE must not fail every statement that needs it.
      applyUnparsed(sql, editor);
      return this.#enqueue(asKnownError(error), report);
    }
    const question = questionAbout(statement, sql, this.parser);
    const values = "TransactionStmt" in statement ? [] : params;
    const subject = { origin, question, params: values, review: review(statement, sql, this.knowledge, this.parser) };
    const refusal = await this.#applySettings(statement, sql, editor);
    applyChanges(statement, editor);
    await this.#enqueue(refusal ?? subject, report);
  }

  /** The rest of a file can't be read, and may do anything. */
  abandonFile(error: unknown, place: string, report: Report): Promise<void> {
    new Editor(this.knowledge, { order: ++this.#count, place }).upheave("anything");
    return this.#enqueue(asKnownError(error), report);
  }

  /** Each file starts with the connection's own settings. */
  endFile(): Promise<void> {
    return this.#endSettings(() => true);
  }

  async flush(): Promise<void> {
    const queue = this.#queue;
    this.#queue = [];
    const cases = queue.flatMap(({ subject }) => ("question" in subject ? [subject] : []));
    const verdicts = await verdictsOn(cases, this.prober, this.knowledge.ledger);
    for (const { subject, report } of queue) await report(verdicts.get(subject as Case) ?? (subject as Verdict));
  }

  async #enqueue(subject: Case | Verdict, report: Report): Promise<void> {
    if (this.#queue.push({ subject, report }) >= BATCH) await this.flush();
  }

  /** Returns a verdict only if the server refuses a setting. */
  async #applySettings(statement: Node, sql: string, editor: Editor): Promise<Verdict | undefined> {
    const isEnded = endedBy(statement);
    if (isEnded) await this.#endSettings(isEnded);
    const settings = await settingsOf(statement, sql);
    if (settings.length === 0) return undefined;
    if (settings.some(({ name, replay }) => name === "search_path" && !replay)) editor.upheave("anything");
    await this.flush();
    try {
      this.knowledge.inventory.searchPath = await this.prober.adopt(settings);
      return undefined;
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      return refusedSetting(error, editor.origin, this.knowledge.ledger);
    }
  }

  async #endSettings(isEnded: (setting: Setting) => boolean): Promise<void> {
    if (!this.prober.settings.some(isEnded)) return;
    await this.flush();
    this.prober.settings = this.prober.settings.filter((setting) => !isEnded(setting));
    this.knowledge.inventory.searchPath = await this.prober.adopt([]);
  }
}

function refusedSetting(error: SqlError, origin: Origin, ledger: Ledger): Verdict {
  const excuse = ledger.excuse(error, origin);
  return excuse ? { checked: "syntax", unchecked: dependsOn(excuse) } : error.with({ position: undefined });
}
