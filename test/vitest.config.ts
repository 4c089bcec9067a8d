import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    // Installing needs the npm registry, so it is a command of its own.
    include: [mode === "package" ? "test/package/*.check.ts" : "test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    // These only end a test that hangs, so they leave room for a slow machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 30_000 } },
    maxWorkers: 3,
    // As in bin/launch.cjs: each file's process would optimise the parser anew.
    execArgv: ["--wasm-tiering-budget=1000000000"],
  },
}));
