import { spawn } from "node:child_process";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type BuildFailure, build, type Plugin } from "esbuild";
import { Failure } from "../protocol/errors.ts";
import type { Ask } from "./policy.ts";

const TIMEOUT_MS = 10_000;

/** Answers `import { definePolicy } from "afpsql"` wherever the file lies, with or without the package beside it. */
const ownPackage: Plugin = {
  name: "afpsql",
  setup(bundler): void {
    bundler.onResolve({ filter: /^afpsql$/ }, ({ path }) => ({ path, namespace: "afpsql" }));
    bundler.onLoad({ filter: /^/, namespace: "afpsql" }, () => ({ contents: "export const definePolicy = (p) => p" }));
  },
};

// The import stands outside the try, inside which esbuild would pass over a missing file.
const runnerFor = (path: string): string => `
  const load = () => import(${JSON.stringify(path)});
  process.once("message", async ({ rule, input }) => {
    try {
      const { default: policy } = await load();
      process.send({ answer: await policy?.[rule]?.(input) });
    } catch (error) {
      process.send({ thrown: String(error?.message ?? error) });
    }
  });`;

/** Compiles a TypeScript or JavaScript policy. A file that is missing or doesn't compile is `invalid_request`. */
export async function loadPolicyFile(file: string): Promise<Ask> {
  const path = resolve(file);
  const url = JSON.stringify(pathToFileURL(path));
  const { outputFiles } = await build({
    stdin: { contents: runnerFor(path), resolveDir: dirname(path) },
    bundle: true,
    write: false,
    platform: "node",
    format: "esm",
    target: `node${process.versions.node}`,
    logLevel: "silent",
    plugins: [ownPackage],
    define: { "import.meta.url": url, "import.meta.dirname": JSON.stringify(dirname(path)) },
    banner: { js: `const require = process.getBuiltinModule("module").createRequire(${url});` },
  }).catch(({ errors, message }: BuildFailure) => {
    const [first] = errors ?? [];
    const line = first?.location && first.location.file !== "<stdin>" ? ` (line ${first.location.line})` : "";
    throw new Failure("invalid_request", `the policy ${file} can't be loaded: ${first?.text ?? message}${line}`);
  });
  return (rule, input) => askApart(outputFiles.map(({ text }) => text).join(""), { rule, input });
}

/** In a process of its own, a policy can't print into our output, end our process or hang it. */
function askApart(program: string, question: object): Promise<unknown> {
  const child = spawn(process.execPath, ["--input-type=module"], { stdio: ["pipe", "ignore", "ignore", "ipc"] });
  let timer: NodeJS.Timeout;
  return new Promise((answered, failed) => {
    timer = setTimeout(() => failed(new Error(`no answer within ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
    child.on("error", failed).on("close", () => failed(new Error("it ended without an answer")));
    child.on("message", ({ answer, thrown }: { answer?: unknown; thrown?: string }) =>
      thrown === undefined ? answered(answer) : failed(new Error(thrown)),
    );
    child.stdin?.on("error", failed).end(program);
    child.send(question);
  }).finally(() => {
    clearTimeout(timer);
    child.kill("SIGKILL");
  });
}
