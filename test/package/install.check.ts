// Installs the package outside the checkout, as its users do.
import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { cleanEnv, home } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const run = async (program, args, options = {}) => (await promisify(execFile)(program, args, options)).stdout;

async function tarball() {
  await run("npm", ["pack", "--pack-destination", home]);
  return join(
    home,
    readdirSync(home).find((name) => name.endsWith(".tgz")),
  );
}

describe.each([
  ["npm pack", tarball],
  ["a git URL, at the last commit", async () => `git+file://${resolve(".")}`],
])("installed from %s", (_, source) => {
  const db = useDatabase();
  const cwd = mkdtempSync(join(home, "project-"));
  const env = cleanEnv({ HOME: cwd });
  const frameOf = async (binary, ...args) =>
    JSON.parse(await run(join(cwd, "node_modules/.bin", binary), args, { cwd, env }));

  beforeAll(async () => {
    writeFileSync(join(cwd, "package.json"), "{}");
    await run("npm", ["install", "--prefer-offline", "--no-audit", await source()], { cwd });
  }, 300_000);

  test("it holds only what it needs", () => {
    const installed = join(cwd, "node_modules/afpsql");
    expect(readdirSync(installed).sort()).toEqual(["LICENSE", "README.md", "bin", "dist", "package.json", "skills"]);
    expect(readdirSync(join(installed, "bin")).sort()).toEqual(["afpsql-readonly.cjs", "afpsql.cjs", "launch.cjs"]);
  });

  test.each(["afpsql", "afpsql-readonly"])("%s runs a statement that needs the parser", async (binary) => {
    expect((await frameOf(binary, "--dsn-secret", db.dsn, "--sql", "(select 1 n)")).rows).toEqual([{ n: 1 }]);
  });

  test("--demo answers", async () => {
    expect((await frameOf("afpsql", "--demo", "--sql", "select id from accounts where id = 1")).rows).toEqual([
      { id: 1 },
    ]);
  });

  test("skill install writes the skill", async () => {
    await frameOf("afpsql", "skill", "install", "--agent", "claude-code");
    expect(existsSync(join(cwd, ".claude/skills/afpsql/SKILL.md"))).toBe(true);
  });

  test("gate install installs the gate", async () => {
    await frameOf("afpsql", "--dsn-secret", db.dsn, "gate", "install", "--permission", "write");
    expect(await db.value("select to_regproc('agent_gate.whoami')::text")).toBe("agent_gate.whoami");
  });

  test("a TypeScript policy is loaded, with no esbuild installed", async () => {
    expect(existsSync(join(cwd, "node_modules/esbuild"))).toBe(false);
    const policy = `import { definePolicy } from "afpsql";
      export default definePolicy({ "postgres.insert": () => ({ decision: "allow" as const }) });`;
    writeFileSync(join(cwd, "policy.ts"), policy);
    await db.rows("create table notes (id int primary key)");
    const send = (...args) => frameOf("afpsql", "--dsn-secret", db.dsn, ...args);
    const { proposal } = await send("preview", "--sql", "insert into notes values (1)");
    expect((await send("apply", proposal, "--permission", "write", "--policy", "policy.ts")).code).toBe("receipt");
  });

  test("the library can be imported", async () => {
    const program = `import { connect } from "afpsql";
      const db = await connect({ dsn_secret: process.argv[1] });
      console.log(JSON.stringify((await db.query("select 1 n")).rows));
      await db.close();`;
    expect(await run(process.execPath, ["--input-type=module", "-e", program, db.dsn], { cwd, env })).toBe(
      '[{"n":1}]\n',
    );
  });
});
