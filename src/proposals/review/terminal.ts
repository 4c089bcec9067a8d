// Lets a person at a terminal read a change's rows before they answer.
import type { Terminal } from "../../core/caller.ts";
import type { DetailRow } from "../../protocol/effect.ts";
import { PAGE_ROWS, renderPage } from "./render.ts";

/** Where the rows didn't fit on a page, the answer "r" reads them and asks again. */
export async function askAbout(
  terminal: Terminal,
  rows: readonly DetailRow[],
  question: string,
): Promise<string | undefined> {
  for (;;) {
    if (rows.length > PAGE_ROWS) terminal.say(`Type r to read all ${rows.length} rows.\n`);
    const answer = await terminal.ask(question);
    if (rows.length === 0 || !/^r(ows|ead)?$/i.test(answer ?? "")) return answer;
    await read(terminal, rows);
  }
}

async function read({ say, ask, screen }: Terminal, rows: readonly DetailRow[]): Promise<void> {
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
