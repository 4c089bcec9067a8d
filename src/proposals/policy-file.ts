// Runs a TypeScript or JavaScript policy in a process of its own, where it can't print into our output, end our
// process or hang it.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { resolve } from "node:path";
import type { PolicyInput, RuleName } from "../protocol/policy.ts";
import { UnloadablePolicy } from "./unloadable-policy.ts";

const TIMEOUT_MS = 10_000;

const RUNNER = String.raw`
  const unloadable = (error) => {
    if (/MODULE_NOT_FOUND$|^NO_SUCH_EXPORT$/.test(error?.code)) return error.message.split("\n")[0];
    // jiti gives a compiler's error no code, only this form.
    const [, what, line] = /^\w+: (.*?)\s*\n .*:(\d+):\d+$/s.exec(error?.message) ?? [];
    return what && what + " (line " + line + ")";
  };

  // jiti would import a misspelt name as undefined, and no count exceeds an undefined limit.
  const checkImports = ({ template }) => ({
    visitor: {
      ImportDeclaration(path) {
        const from = JSON.stringify(path.node.source.value);
        for (const { imported } of path.node.specifiers.filter((each) => each.imported)) {
          const name = JSON.stringify(imported.name ?? imported.value);
          const all = path.scope.generateUid("all");
          const error = JSON.stringify({ code: "NO_SUCH_EXPORT", message: from + " has no export " + name });
          const check = "if (!(" + name + " in " + all + ") && " + all + "[" + name + "] === undefined) throw " + error;
          path.insertAfter(template.statements.ast("import * as " + all + " from " + from + ";" + check));
        }
      },
    },
  });

  process.once("message", async ({ loader, path, rule, input }) => {
    let isLoaded = false;
    try {
      const jiti = require(loader).createJiti(path, {
        // A cache in the temporary folder would run code that another user can put there.
        fsCache: false,
        virtualModules: { afpsql: { definePolicy: (policy) => policy } },
        transformOptions: { babel: { plugins: [checkImports] } },
      });
      const policy = await jiti.import(path, { default: true });
      isLoaded = true;
      process.send({ answer: rule && (await policy?.[rule]?.(input)) });
    } catch (error) {
      process.send({ thrown: String(error?.message ?? error), unloadable: isLoaded ? undefined : unloadable(error) });
    }
  });`;

interface RunnerReply {
  readonly answer?: unknown;
  readonly thrown?: string;
  readonly unloadable?: string;
}

/** Throws only if the file can't be loaded. Any other fault holds the write that it is asked about. */
export async function loadPolicyFile(file: string): Promise<void> {
  await askPolicyFile(file).catch((error) => {
    if (error instanceof UnloadablePolicy) throw error;
  });
}

/** Resolves with undefined if the policy has no such rule. */
export function askPolicyFile(file: string, question?: { rule: RuleName; input: PolicyInput }): Promise<unknown> {
  const loader = createRequire(import.meta.filename).resolve("jiti");
  const child = spawn(process.execPath, ["--input-type=commonjs"], { stdio: ["pipe", "ignore", "ignore", "ipc"] });
  let timer: NodeJS.Timeout;
  return new Promise((answered, failed) => {
    timer = setTimeout(() => failed(new Error(`no answer within ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
    child.on("error", failed).on("close", () => failed(new Error("it ended without an answer")));
    child.on("message", ({ answer, thrown, unloadable }: RunnerReply) => {
      if (thrown === undefined) answered(answer);
      else failed(unloadable ? new UnloadablePolicy(file, unloadable) : new Error(thrown));
    });
    child.stdin?.on("error", failed).end(RUNNER);
    child.send({ loader, path: resolve(file), ...question });
  }).finally(() => {
    clearTimeout(timer);
    child.kill("SIGKILL");
  });
}
