// Cuts a SQL file at its top-level semicolons without parsing it, so that time and memory stay linear and one bad
// statement doesn't hide the rest. A wrong cut can't get past the guard: each piece is judged, and sent, on its own.
import { Failure } from "../protocol/errors.ts";
import { sentences, shellOnly } from "../protocol/hint.ts";
import { MAX_NESTING } from "../protocol/limits.ts";
import { type CopyEnd, CopyWords, copyCommand, inlineData } from "./files/copy.ts";
import { endOfToken, matchFrom } from "./lexer.ts";

export interface Place {
  /** From 1. */
  readonly line: number;
  /** In characters, from 1. */
  readonly column: number;
}

/** One statement of a file, without its leading comments and its semicolon. */
export interface Piece extends Place {
  readonly sql: string;
  /** Its number in the file, from 1. */
  readonly statement: number;
  readonly copy?: CopyEnd;
}

const TOKEN =
  /--[^\n\r]*|\/\*|[eE]?'|"|\$(?:[a-zA-Z_\x80-\uffff][\w\x80-\uffff]*)?\$|[a-zA-Z_\x80-\uffff][\w$\x80-\uffff]*|\S/g;
/** pg_dump puts these around its output, to turn off the meta-commands that we never obey. */
const RESTRICTION = /\\(?:un)?restrict \w+(?=\s|$)/y;

const COPY_COMMAND = /\\copy(?![\w$])[^\n]*/iy;

/** psql's text may hold `\copy`. In a command, unlike a file, no data follows a COPY. */
export type SplitMode = "file" | "psql file" | "psql command";

export function* splitStatements(text: string, reading: SplitMode = "file"): Generator<Piece> {
  const placeOf = placeFinder(text);
  let statement = 0;
  let start = -1;
  let end = 0;
  let next = 0;
  let nesting = new Nesting();
  let words = new CopyWords();

  /** Ends the statement, and moves past its data if it has any. */
  const piece = (sql = text.slice(start, end), copy?: CopyEnd): Piece => {
    const found = { sql, statement: ++statement, ...placeOf(start) };
    const hasData = !copy && words.readsClient && reading !== "psql command";
    [start, nesting, words] = [-1, new Nesting(), new CopyWords()];
    if (!hasData) return copy ? { ...found, copy } : found;
    const inline = inlineData(text, next, found.line, reading === "psql file");
    next = inline.next;
    return inline.data === undefined ? found : { ...found, copy: { data: inline.data } };
  };

  for (let match = matchFrom(TOKEN, text, 0); match; match = matchFrom(TOKEN, text, next)) {
    const [token] = match;
    const closed = endOfToken(text, token, match.index + token.length);
    next = closed ?? text.length;
    if (token === "\\") {
      const command = start < 0 && reading !== "file" && matchFrom(COPY_COMMAND, text, match.index)?.[0];
      const known = command || (start < 0 && matchFrom(RESTRICTION, text, match.index)?.[0]);
      const { line } = placeOf(match.index);
      if (!known) throw metaCommand(text, match.index, line);
      next = match.index + known.length;
      if (!command) continue;
      [start, words] = [match.index, wordsOfCommand(command)];
      const { sql, copy } = copyCommand(command, words, line);
      yield piece(sql, copy);
    } else if (token === ";" && nesting.isTopLevel) {
      if (start >= 0) yield piece();
    } else if (closed === undefined || !isComment(token)) {
      // What is left open stays in the piece, for the parser to report.
      if (start < 0) start = match.index;
      end = next;
      nesting.see(token);
      words.see(token, match.index);
    }
  }
  if (start < 0) return;
  next = text.length;
  yield piece();
}

const isComment = (token: string): boolean => token === "/*" || token.startsWith("--");

function wordsOfCommand(command: string): CopyWords {
  const words = new CopyWords();
  for (let match = matchFrom(TOKEN, command, 1); match; ) {
    const [token] = match;
    if (!isComment(token)) words.see(token, match.index);
    match = matchFrom(TOKEN, command, endOfToken(command, token, match.index + token.length) ?? command.length);
  }
  return words;
}

/** The contents of each string in single quotes that has no E before it. */
export function* plainStringsIn(text: string): Generator<string> {
  for (let match = matchFrom(TOKEN, text, 0); match; ) {
    const end = endOfToken(text, match[0], match.index + match[0].length) ?? text.length;
    if (match[0] === "'") yield text.slice(match.index + 1, end - 1);
    match = matchFrom(TOKEN, text, end);
  }
}

const OPERATOR_RUN = String.raw`[-+*/<>=~!@#%^&|\`?]{${2 * MAX_NESTING}}`;
const ANY_RUN = new RegExp(String.raw`(?<![-+*/<>=~!@#%^&|\`?])${OPERATOR_RUN}`);
const RUN_HERE = new RegExp(OPERATOR_RUN, "y");

/** PostgreSQL's lexer takes minutes over a long run of operators or comment openers, and can't be cancelled. */
export function checkOperatorRuns(text: string): void {
  if (text.length < 2 * MAX_NESTING || !ANY_RUN.test(text)) return;
  for (let match = matchFrom(TOKEN, text, 0); match; ) {
    const [token] = match;
    const end = endOfToken(text, token, match.index + token.length) ?? text.length;
    const isRun =
      token === "/*"
        ? text.slice(match.index, end).includes("/*".repeat(MAX_NESTING))
        : token.length === 1 && matchFrom(RUN_HERE, text, match.index);
    if (isRun) {
      throw new Failure("invalid_request", `comments or operators nest deeper than the limit of ${MAX_NESTING} levels`);
    }
    match = matchFrom(TOKEN, text, end);
  }
}

const ROUTINE = /^create (or replace )?(function|procedure)\b/;

/** In a CREATE, semicolons don't end the statement inside parentheses (a rule's actions) or a BEGIN ATOMIC body. */
class Nesting {
  readonly #opening: string[] = [];
  #previous = "";
  #parentheses = 0;
  #inBody = false;

  get isTopLevel(): boolean {
    return this.#parentheses <= 0 && !this.#inBody;
  }

  see(token: string): void {
    if ((this.#opening[0] ?? "create") !== "create") return;
    let word = token.toLowerCase();
    if (this.#opening.length < 4) this.#opening.push(word);
    if (word === "(" && this.#previous !== "") this.#parentheses++;
    else if (word === ")") this.#parentheses--;
    // Elsewhere END closes a CASE or is a column's name.
    else if (word === "end" && this.#previous === ";") this.#inBody = false;
    else if (
      word === "atomic" &&
      this.#previous === "begin" &&
      this.isTopLevel &&
      ROUTINE.test(this.#opening.join(" "))
    ) {
      this.#inBody = true;
      word = ";";
    }
    this.#previous = word;
  }
}

/** Turns rising offsets into places, in one pass over the text. */
function placeFinder(text: string): (offset: number) => Place {
  let at = 0;
  let line = 1;
  let column = 1;
  return (offset) => {
    for (; at < offset; at++) {
      const unit = text.charCodeAt(at);
      if (unit === 0x0a) {
        line++;
        column = 1;
      } else if (unit < 0xdc00 || unit > 0xdfff) column++;
    }
    return { line, column };
  };
}

export const COPY_INSTEAD = "Use COPY with STDIN or STDOUT.";
export const INSPECT_INSTEAD = "`afpsql inspect` replaces the \\d commands.";

function metaCommand(text: string, offset: number, line: number): Failure {
  const name = /^\\(\w*|\S?)/.exec(text.slice(offset, offset + 32))?.[0];
  return new Failure("invalid_request", `line ${line}: ${name} is a psql meta-command, not SQL`, {
    line,
    hint:
      name === "\\copy"
        ? sentences(COPY_INSTEAD, shellOnly("In --mode psql, \\copy works between statements."))
        : `Remove it, or run the file with psql. ${INSPECT_INSTEAD}`,
  });
}
