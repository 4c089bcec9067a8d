// The conversation with a person. It is on stderr, so that stdout keeps to frames.
import { createInterface } from "node:readline";
import type { Terminal } from "../../core/caller.ts";
import { wantsColour } from "../../output/terminal.ts";

export async function withTerminal<T>(signal: AbortSignal, talk: (terminal: Terminal) => Promise<T>): Promise<T> {
  const { stdin, stderr, env } = process;
  const lines = createInterface({ input: stdin, terminal: false, signal });
  const typed: string[] = [];
  let isClosed = false;
  let wake = (): void => {};
  lines.on("line", (line) => {
    typed.push(line);
    wake();
  });
  lines.on("close", () => {
    isClosed = true;
    wake();
  });

  return talk({
    screen: { width: stderr.columns || 80, colour: wantsColour(stderr, env) },
    say: (text) => void stderr.write(text),
    dropTyped: () => void typed.splice(0),
    async ask(question) {
      stderr.write(question);
      if (typed.length === 0 && !isClosed) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      return typed.shift()?.trim();
    },
  }).finally(() => lines.close());
}
