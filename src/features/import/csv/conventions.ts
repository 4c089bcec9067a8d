// Settles 1.234 and 03/04/2026 from the rest of the file: first from their own column, and then from the others.
import { advice, firstOf, flag } from "../../../protocol/hint.ts";
import type { FileColumn } from "./columns.ts";
import type { CsvOptions } from "./options.ts";
import { type Readings, Unreadable } from "./spellings.ts";

const AS_TEXT = "Declare the column as text, and convert it in SQL.";

const QUESTIONS = {
  decimal: {
    answers: ["point", "comma"],
    hint: firstOf(advice`Name the decimal mark: ${flag("decimal", "point")} or ${flag("decimal", "comma")}.`, AS_TEXT),
  },
  date_order: {
    answers: ["dmy", "mdy"],
    hint: firstOf(
      advice`Say which comes first: ${flag("date_order", "dmy")} or ${flag("date_order", "mdy")}.`,
      AS_TEXT,
    ),
  },
} as const;

type Question = keyof typeof QUESTIONS;

const questionOf = (readings: Readings): Question => ("point" in readings ? "decimal" : "date_order");

/** A value can't be read until the whole file has been looked at. */
export class NeedsSurvey extends Error {}

export class Conventions {
  isSurveyed = false;
  /** For each column, the conventions that one of its values proves. */
  readonly #proved = new Map<FileColumn, Set<string>>();
  /** The first line on which each column has a value that the two conventions read differently. */
  readonly #firstDoubts = new Map<FileColumn, number>();

  /** `presumesPoint`: between commas, 1.234 is a fraction unless the file shows otherwise. */
  constructor(
    readonly options: CsvOptions,
    readonly presumesPoint: boolean,
  ) {}

  /** In every column, 1.234 is a fraction. */
  get readsPoints(): boolean {
    if (this.options.decimal) return this.options.decimal === "point";
    return this.presumesPoint && ![...this.#proved.values()].some((answers) => answers.has("comma"));
  }

  /** Takes a value in evidence. */
  note(column: FileColumn, readings: Readings, line: number): void {
    let valid = Object.keys(readings).filter((answer) => readings[answer] !== undefined);
    const isGrouped = /\.\d*[1-9]/.test(readings.comma ?? "");
    if (valid.length > 1 && this.presumesPoint && column.kind === "integer" && isGrouped) valid = ["point"];
    if (valid.length === 1) this.#proved.set(column, (this.#proved.get(column) ?? new Set()).add(valid[0] as string));
    else if (!this.#firstDoubts.has(column) && this.#isPresumed(column, readings)) this.#firstDoubts.set(column, line);
  }

  /** After the survey: a line before `line` on which a point was wrongly presumed. */
  misreadBefore(line: number): number | undefined {
    const isWrong = (column: FileColumn): boolean => this.#answersFor(column, "decimal").includes("comma");
    return [...this.#firstDoubts].find(([column, first]) => first < line && isWrong(column))?.[1];
  }

  choose(column: FileColumn, readings: Readings): string | Unreadable {
    const question = questionOf(readings);
    const given = this.options[question];
    if (given) return readings[given] ?? new Unreadable(`doesn't fit the ${question.replace("_", " ")} "${given}"`);
    if (!this.isSurveyed && this.#isPresumed(column, readings)) return readings.point as string;
    const [one, other] = Object.values(readings).filter((value) => value !== undefined);
    // A decimal comma may overturn what was presumed.
    if (!this.isSurveyed && (other || (this.presumesPoint && readings.comma))) throw new NeedsSurvey();
    if (!other) return one as string;
    const [answer, rival] = this.#answersFor(column, question);
    if (answer && !rival) return readings[answer] as string;
    if (!answer && this.#isPresumed(column, readings)) return readings.point as string;
    return new Unreadable(`could be ${one} or ${other}`, QUESTIONS[question].hint);
  }

  #isPresumed({ kind }: FileColumn, { point, comma }: Readings): boolean {
    return this.presumesPoint && kind !== "integer" && point !== undefined && !comma?.includes(".");
  }

  #answersFor(column: FileColumn, question: Question): readonly string[] {
    const { answers } = QUESTIONS[question];
    const own = answers.filter((answer) => this.#proved.get(column)?.has(answer));
    return own.length > 0 ? own : answers.filter((answer) => [...this.#proved.values()].some((all) => all.has(answer)));
  }
}

export const DECIMAL_HINT = QUESTIONS.decimal.hint;
