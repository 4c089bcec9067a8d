import { spawn } from "node:child_process";
import { once } from "node:events";
import { BINARY, cleanEnv } from "./afpsql.ts";

/** Runs afpsql at a terminal, typing the next answer at each question. Resolves with all that was shown. */
export async function atTerminal(args, answers, env = {}) {
  const command = [process.execPath, BINARY, ...args].map((word) => `'${word}'`).join(" ");
  const child = spawn("script", ["-qec", command, "/dev/null"], { env: cleanEnv({ NO_COLOR: "1", ...env }) });
  const left = [...answers];
  let screen = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    if (/(\[y\/N\]|receipt:|\[b\]ack:) $/.test(screen)) child.stdin.write(`${left.shift() ?? ""}\n`);
  });
  await once(child, "close");
  return screen.replaceAll("\r", "");
}
