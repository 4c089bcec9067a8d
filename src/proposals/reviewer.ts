// The conversation with a person who decides on a write. It is on stderr, so that stdout keeps to frames.
import { createInterface } from "node:readline";
import type { Cli } from "../frontends/cli/cli.ts";
import { PAGE_ROWS, renderPage, type Screen } from "../output/review.ts";
import { wantsColour } from "../output/terminal.ts";
import type { DetailRow } from "../protocol/effect.ts";

export interface Reviewer {
  readonly screen: Screen;
  say(text: string): void;
  /** Drops what was typed ahead, so that a doubled key doesn't answer for the next proposal. */
  dropTyped(): void;
  /** Resolves with undefined when the person has pressed Ctrl-C or Ctrl-D. */
  ask(question: string): Promise<string | undefined>;
  /** As `ask`. Where the rows didn't fit on a page, the answer "r" reads them and asks again. */
  askAbout(rows: readonly DetailRow[], question: string): Promise<string | undefined>;
}

export const hasTerminal = (): boolean => process.stdin.isTTY && process.stderr.isTTY;

export async function withReviewer<T>(cli: Cli, work: (reviewer: Reviewer) => Promise<T>): Promise<T> {
  const { stdin, stderr } = process;
  const terminal = createInterface({ input: stdin, terminal: false, signal: cli.shutdown.signal });
  const typed: string[] = [];
  let isClosed = false;
  let wake = (): void => {};
  terminal.on("line", (line) => {
    typed.push(line);
    wake();
  });
  terminal.on("close", () => {
    isClosed = true;
    wake();
  });
  const screen = { width: stderr.columns || 80, colour: wantsColour(stderr, cli.env) };
  const say = (text: string): void => void stderr.write(text);

  async function ask(question: string): Promise<string | undefined> {
    say(question);
    if (typed.length === 0 && !isClosed) {
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
    }
    return typed.shift()?.trim();
  }

  async function read(rows: readonly DetailRow[]): Promise<void> {
    for (let start = 0, count = PAGE_ROWS; ; ) {
      say(renderPage(rows, start, count, screen.colour));
      start += count;
      if (start >= rows.length) return;
      const answer = (await ask("Enter for more, a row's number, [w]hole rest or [b]ack: "))?.toLowerCase();
      if (answer === "w") count = rows.length;
      else if (Number(answer) >= 1) start = Math.min(Math.floor(Number(answer)), rows.length) - 1;
      else if (answer !== "") return;
    }
  }

  async function askAbout(rows: readonly DetailRow[], question: string): Promise<string | undefined> {
    for (;;) {
      if (rows.length > PAGE_ROWS) say(`Type r to read all ${rows.length} rows.\n`);
      const answer = await ask(question);
      if (rows.length === 0 || !/^r(ows|ead)?$/i.test(answer ?? "")) return answer;
      await read(rows);
    }
  }

  return work({ screen, say, ask, askAbout, dropTyped: () => void typed.splice(0) }).finally(() => terminal.close());
}
