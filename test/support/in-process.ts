import { wordsOf } from "../../src/core/command.ts";
import { requestOf } from "../../src/core/request.ts";
import { SessionQueue } from "../../src/core/session-queue.ts";
import { COMMANDS } from "../../src/features/commands.ts";
import { FolderStore } from "../../src/proposals/store/folder.ts";
import { cleanEnv, home } from "./afpsql.ts";

/** A session in the test's own process. `send` runs a command, such as "gate status", and resolves with all its frames. */
export function openQueue(dsn) {
  const origin = {
    caller: { frontEnd: "pipe", files: "anywhere", name: () => "tester", env: cleanEnv() },
    store: async () => new FolderStore(home),
  };
  const queue = new SessionQueue("default", { dsn_secret: dsn }, { origin });
  async function send(name, inputs, options = undefined) {
    const command = COMMANDS.find((each) => wordsOf(each) === name.replaceAll("_", "-"));
    const frames = [];
    frames.push(
      await queue.run(requestOf(origin, command, inputs, options), { emit: (frame) => void frames.push(frame) }),
    );
    return frames;
  }
  return { queue, send };
}
