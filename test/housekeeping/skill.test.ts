import { createHash } from "node:crypto";
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { afpsql, home, tempFile } from "../support/afpsql.ts";

const PACKAGED = readFileSync("skills/afpsql/SKILL.md", "utf8");
const skill = (args, options = {}) => afpsql(["skill", ...args], options);
const pathsOf = ({ frame }) =>
  Object.fromEntries(
    frame.targets.map(({ agent, skill_path }) => [agent, skill_path.replace("/skills/afpsql/SKILL.md", "")]),
  );

function skillsFolder() {
  const folder = mkdtempSync(join(home, "skills-"));
  const run = (...args) => skill([...args, "--skills-dir", folder]);
  return {
    folder,
    path: join(folder, "afpsql/SKILL.md"),
    run,
    state: async (...args) => (await run(...args)).frame.targets[0],
  };
}

test("each agent has its folders", async () => {
  const cwd = mkdtempSync(join(home, "project-"));
  expect(pathsOf(await skill(["status"]))).toEqual({
    "claude-code": join(home, ".claude"),
    codex: join(home, ".agents"),
    opencode: join(home, ".config/opencode"),
    agents: join(home, ".agents"),
  });
  const env = { CLAUDE_CONFIG_DIR: "/a", CODEX_HOME: "/b", XDG_CONFIG_HOME: "/c" };
  expect(pathsOf(await skill(["status"], { env }))).toMatchObject({
    "claude-code": "/a",
    codex: "/b",
    opencode: "/c/opencode",
  });
  await skill(["install", "--scope", "project", "--agent", "codex"], { cwd });
  expect(readdirSync(cwd)).toEqual([".agents"]);
  await skill(["install", "--scope", "project"], { cwd });
  expect(readdirSync(cwd).sort()).toEqual([".agents", ".claude", ".opencode"]);
  expect((await skill(["uninstall", "--scope", "project"], { cwd })).status).toBe(0);
  expect(readdirSync(join(cwd, ".agents/skills"))).toEqual([]);
});

test("install, status and uninstall can each be repeated, and leave the user's other files", async () => {
  const { folder, path, state } = skillsFolder();
  expect(await state("status")).toMatchObject({ installed: false, managed: false });
  expect(await state("install")).toMatchObject({ installed: true, managed: true, current: true, changed: true });
  expect(readFileSync(path, "utf8").startsWith(PACKAGED)).toBe(true);
  expect(await state("install")).toMatchObject({ current: true, changed: false });
  writeFileSync(join(folder, "afpsql/notes.md"), "mine");
  expect(await state("uninstall")).toMatchObject({ installed: false, changed: true });
  expect(await state("uninstall")).toMatchObject({ installed: false, changed: false });
  expect(readdirSync(join(folder, "afpsql"))).toEqual(["notes.md"]);
});

test("another release's copy is ours to update, also with a byte order mark and CRLF", async () => {
  const { path, state } = skillsFolder();
  await state("install");
  const checksum = createHash("sha256").update("older\n").digest("hex");
  writeFileSync(path, `\uFEFFolder\r\n<!-- afpsql-managed v1 sha256:${checksum} -->\r\n`);
  expect(await state("status")).toMatchObject({ managed: true, current: false });
  expect(await state("install")).toMatchObject({ current: true, changed: true });
});

test.each([
  ["an edit", (path) => writeFileSync(path, readFileSync(path, "utf8").replace("# afpsql", "# ours"))],
  ["an addition", (path) => appendFileSync(path, "Never touch billing.\n")],
  ["a copy made by hand", (path) => writeFileSync(path, PACKAGED)],
])("%s is the user's, unless forced", async (_, change) => {
  const { path, run, state } = skillsFolder();
  await run("install");
  change(path);
  const theirs = readFileSync(path, "utf8");
  for (const action of ["install", "uninstall"]) {
    expect((await run(action)).frame).toMatchObject({
      error_code: "invalid_request",
      hint: expect.stringContaining("--force"),
    });
  }
  expect(readFileSync(path, "utf8")).toBe(theirs);
  expect(await state("install", "--force")).toMatchObject({ managed: true, current: true });
});

test("a symbolic link is the user's, and --force never writes through it", async () => {
  const { folder, path, run } = skillsFolder();
  const original = tempFile("SKILL.md", "mine");
  mkdirSync(join(folder, "afpsql"));
  symlinkSync(original, path);
  expect((await run("install")).status).toBe(2);
  expect((await run("install", "--force")).status).toBe(0);
  expect(readFileSync(original, "utf8")).toBe("mine");
});

test("one file in the way stops the whole install", async () => {
  const cwd = mkdtempSync(join(home, "project-"));
  mkdirSync(join(cwd, ".opencode/skills/afpsql"), { recursive: true });
  writeFileSync(join(cwd, ".opencode/skills/afpsql/SKILL.md"), "mine");
  expect((await skill(["install", "--scope", "project"], { cwd })).frame.error).toContain(".opencode");
  expect(existsSync(join(cwd, ".claude"))).toBe(false);
});
