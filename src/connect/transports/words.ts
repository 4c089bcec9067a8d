// Keeps what users name from becoming an option or shell code.
import { connectionFlag, type FlagName } from "../../protocol/connection-flags.ts";
import { badSetting } from "../failures.ts";

export type Argv = readonly [program: string, ...args: string[]];

/** A value that a program can take only for an operand. */
export function operand(name: FlagName, value: string): string {
  if (/^[^-\p{Cc}]\P{Cc}*$/u.test(value)) return value;
  throw badSetting(`${connectionFlag(name)} can't begin with - or hold a control character`);
}

/** The words as one line for a shell. A backslash or ! stands outside the quotes, where fish and csh agree with sh. */
export function shellLine(words: readonly string[]): string {
  return words.map((word) => `'${word.replace(/['\\!]/g, "'\\$&'")}'`).join(" ");
}

const WORD = /\s*((?:[^\s'"\\]|\\.|\\$|'[^']*'|"(?:[^"\\]|\\.)*")+)(?=\s|$)\s*/sy;
const QUOTING = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(['"\\!\s])/gs;

/** Cuts a line at its spaces. Quotes and backslashes keep a word together, as in a shell, but nothing is expanded. */
export function splitWords(name: FlagName, line: string): string[] {
  const words: string[] = [];
  for (WORD.lastIndex = 0; WORD.lastIndex < line.length; ) {
    const word = WORD.exec(line)?.[1];
    if (!word) throw badSetting(`${connectionFlag(name)} has a quote that is not closed`);
    words.push(
      word.replace(QUOTING, (_, single, double, escaped) => single ?? escaped ?? double.replace(/\\(["\\])/g, "$1")),
    );
  }
  return words;
}
