import { lstatSync, mkdtempSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { cleanEnv, home } from "../support/afpsql.ts";
import { run } from "./run.ts";

test("the README's global install, from a git URL, is a copy that needs no clone", async () => {
  const cwd = mkdtempSync(join(home, "global-"));
  const packed = await run("npm", ["pack", "--silent", `git+file://${resolve(".")}`], { cwd });
  await run("npm", ["install", "--global", "--prefix", cwd, "--prefer-offline", packed.trim()], { cwd });
  expect(lstatSync(join(cwd, "lib/node_modules/afpsql")).isDirectory()).toBe(true);
  expect(await run(join(cwd, "bin/afpsql"), ["--version"], { env: cleanEnv() })).toMatch(/^afpsql \d/);
}, 300_000);
