// What psql adds to COPY: data in the lines that follow it, and the \copy command.
import { Failure } from "../../protocol/errors.ts";
import { matchFrom } from "../lexer.ts";

/** Where the client's side of a COPY is, if the text says. */
export type CopyEnd =
  | { readonly data: string }
  | { readonly file: string }
  /** The process's own stream, wherever the script and the other output are. */
  | { readonly stream: "pstdin" | "pstdout" };

/** Follows a statement's tokens to the word after its FROM or TO. */
export class CopyWords {
  direction: "from" | "to" | undefined;
  /** Where the token after the direction starts. */
  endAt: number | undefined;
  readsClient = false;
  #isCopy: boolean | undefined;
  #parentheses = 0;
  #previous = "";

  see(token: string, at: number): void {
    this.#isCopy ??= token.toLowerCase() === "copy";
    if (!this.#isCopy || this.endAt !== undefined) return;
    const word = token.toLowerCase();
    if (this.direction) {
      this.endAt = at;
      this.readsClient = this.direction === "from" && (word === "stdin" || word === "stdout");
    } else if (word === "(") this.#parentheses++;
    else if (word === ")") this.#parentheses--;
    else if ((word === "from" || word === "to") && this.#parentheses === 0 && this.#previous !== ".")
      this.direction = word;
    this.#previous = word;
  }
}

const REST_OF_LINE = /[ \t\r;]*(?:--[^\n]*)?(?:\n|$)/y;
const END_MARKER = /\n\\\.\r?(?:\n|$)/g;

/**
 * The lines after a COPY FROM STDIN that ends at `from`, and where the SQL goes on. psql takes the end of the file for
 * the end of the data. Otherwise that shows a file that was cut short, unless the COPY is all that is left of it.
 */
export function inlineData(text: string, from: number, line: number, isPsql: boolean): { data?: string; next: number } {
  if (!matchFrom(REST_OF_LINE, text, from)) {
    throw new Failure("invalid_request", `line ${line}: COPY FROM STDIN must end its line`, {
      line,
      hint: "Its data starts on the next line, and ends with a line that holds only \\.",
    });
  }
  const start = REST_OF_LINE.lastIndex;
  const marker = matchFrom(END_MARKER, text, start - 1);
  if (marker) return { data: text.slice(start, marker.index + 1), next: END_MARKER.lastIndex };
  const rest = text.slice(start);
  if (isPsql || rest.trim() === "") return { data: isPsql ? rest : undefined, next: text.length };
  throw new Failure("invalid_request", `line ${line}: the data of this COPY has no end`, {
    line,
    hint: "The file may have been cut short. If it is whole, add a last line that holds only \\.",
  });
}

const FILE_NAME = /'((?:[^']|'')*)'|[^\s;']+/y;

/** A `\copy` line as SQL, given the words that were seen in it. Without `copy`, its end is that of a plain COPY. */
export function copyCommand(command: string, words: CopyWords, line: number): { sql: string; copy?: CopyEnd } {
  const refused = (why: string, hint: string): Failure =>
    new Failure("invalid_request", `line ${line}: \\copy ${why}`, { line, hint });
  const name = words.endAt === undefined ? null : matchFrom(FILE_NAME, command, words.endAt);
  if (!name)
    throw refused("names no file", "Write \\copy TABLE from 'FILE', or \\copy (QUERY) to 'FILE', on one line.");
  const word = name[0].toLowerCase();
  if (word === "program") throw refused("runs no program", "Use a pipe, with pstdin or stdout.");

  const reads = words.direction === "from";
  // The space stands for the backslash, so that an error's position is right.
  const sql = ` ${command.slice(1, name.index)}${reads ? "STDIN" : "STDOUT"} ${command.slice(FILE_NAME.lastIndex)}`;
  if (word === "stdin" || word === "stdout") return { sql };
  if (/^(p|'?\/dev\/)std(in|out)'?$/.test(word)) return { sql, copy: { stream: reads ? "pstdin" : "pstdout" } };
  return { sql, copy: { file: name[1]?.replaceAll("''", "'") ?? name[0] } };
}
