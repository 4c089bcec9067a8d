// What the suites share: timing, peers and reporting.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** NODE_EXTRA_CA_CERTS adds some 65 ms to every start of Node, so only npm gets it. */
const INSTALL_ENV = { ...process.env };
delete process.env.NODE_EXTRA_CA_CERTS;

export const BINARY = resolve("bin/afpsql.cjs");

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export async function timeMs(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** The median time of each contender. They take turns, after one warm-up, so that noise falls on all alike. */
export async function race(rounds, contenders) {
  const times = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, work] of Object.entries(contenders)) {
      const ms = await timeMs(work);
      if (round > 0) times[name].push(ms);
    }
  }
  return Object.fromEntries(Object.entries(times).map(([name, values]) => [name, median(values)]));
}

/** Runs a program to its end with its output discarded, and throws unless it succeeded. */
export async function run(program, args, options = {}) {
  const [status] = await once(spawn(program, args, { stdio: "ignore", ...options }), "close");
  if (status !== 0) throw new Error(`${program} exited with ${status}`);
}

/** Resolves, when the process ends, with its peak resident memory in MB. Linux only. */
export async function peakMemoryMb(child) {
  let peak = 0;
  const timer = setInterval(() => {
    const kilobytes = readFileSync(`/proc/${child.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)?.[1];
    if (kilobytes) peak = kilobytes / 1024;
  }, 10);
  await once(child, "exit");
  clearInterval(timer);
  return peak;
}

/** afpsql in pipe mode, for one request at a time. `send` resolves with the frame and rejects an error frame. */
export function startPipe(args, options = {}, program = [BINARY, "--mode", "pipe"]) {
  const child = spawn(process.execPath, [...program, ...args], options);
  let pending;
  let text = "";
  child.stdout.setEncoding("utf8").on("data", (chunk) => {
    text += chunk;
    if (!chunk.endsWith("\n")) return;
    const frame = JSON.parse(text);
    text = "";
    if (frame.code.endsWith("error")) pending.reject(new Error(JSON.stringify(frame)));
    else pending.resolve(frame);
  });
  return {
    child,
    send: (request) =>
      new Promise((resolve, reject) => {
        pending = { resolve, reject };
        child.stdin.write(`${JSON.stringify({ id: "b", ...request })}\n`);
      }),
    end: () => once(child.stdin.end() && child, "close"),
  };
}

/** Installs a peer from npm outside the project, and returns the folder of the package. */
export function installPeer(name, version) {
  const prefix = join(tmpdir(), `afpsql-peers-${process.getuid()}`, `${name.replace("/", "-")}-${version}`);
  const folder = join(prefix, "node_modules", name);
  if (!existsSync(folder)) {
    mkdirSync(prefix, { recursive: true });
    execFileSync("npm", ["install", "--silent", "--prefix", prefix, `${name}@${version}`], { env: INSTALL_ENV });
  }
  return folder;
}

const figure = (value) =>
  typeof value === "number" ? value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 2 : 0 }) : value;

/** Prints one line: what was measured, then each figure under its name. */
export function report(work, figures) {
  const cells = Object.entries(figures).map(([name, value]) => `${name} ${figure(value)}`);
  console.log(`${work}: ${cells.join(" | ")}`);
}
