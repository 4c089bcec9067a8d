// Installs the package outside the checkout, as its users do.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { cleanEnv, home } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";
import { run } from "./run.ts";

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

  const outputOf = (program, ...args) =>
    run(process.execPath, ["--input-type=module", "-e", program, ...args], { cwd, env });

  /** Resolves with the `serving` frame. The server stops with the test. */
  async function serve(...args) {
    const words = ["serve", "--listen", "127.0.0.1:0", ...args];
    const child = spawn(join(cwd, "node_modules/.bin/afpsql"), words, {
      cwd,
      env,
      stdio: ["ignore", "pipe", "ignore"],
    });
    const closed = once(child, "close");
    onTestFinished(() => {
      child.kill();
      return closed;
    });
    const [line] = await once(createInterface({ input: child.stdout }), "line");
    expect(JSON.parse(line).code).toBe("serving");
    return JSON.parse(line);
  }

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

  test("the library reaches a database and the demo", async () => {
    const program = `import { connect } from "afpsql";
      for (const destination of [{ dsn_secret: process.argv[1] }, { demo: true }]) {
        const db = await connect(destination);
        console.log(JSON.stringify((await db.query("select 1 n")).rows));
        await db.close();
      }`;
    expect(await outputOf(program, db.dsn)).toBe('[{"n":1}]\n'.repeat(2));
  });

  test("serve answers the command line, the library and MCP", async () => {
    const { url } = await serve("--dsn-secret", db.dsn);
    const { token } = await frameOf("afpsql", "token", "create", "bot", "--role", "agent");
    const sql = "select 1 n";

    const words = ["--server", url, "--sql", sql];
    const reply = await run(join(cwd, "node_modules/.bin/afpsql"), words, {
      cwd,
      env: { ...env, AFPSQL_TOKEN: token },
    });
    expect(JSON.parse(reply).rows).toEqual([{ n: 1 }]);

    const program = `import { connect } from "afpsql";
      const [server, token, sql] = process.argv.slice(1);
      const db = await connect({ server, token });
      console.log(JSON.stringify((await db.query(sql)).rows));
      await db.close();`;
    expect(await outputOf(program, url, token, sql)).toBe('[{"n":1}]\n');

    const response = await fetch(`${url}/mcp`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({
        jsonrpc: "2.0",
        id: 1,
        method: "tools/call",
        params: { name: "query", arguments: { sql } },
      }),
    });
    expect(JSON.parse((await response.json()).result.content[0].text).rows).toEqual([[1]]);
  });

  test("serve --demo signs you in to a page that has its assets", async () => {
    const { url, sign_in_url } = await serve("--demo");
    const { headers } = await fetch(sign_in_url, { redirect: "manual" });
    const [cookie] = headers.get("set-cookie").split(";");
    const page = await (await fetch(new URL(headers.get("location"), url), { headers: { cookie } })).text();
    expect(page).toContain("2 waiting");

    const assets = page.match(/\/assets\/[\w.]+/g).map(async (path) => {
      const response = await fetch(new URL(path, url));
      expect((await response.text()).length).toBeGreaterThan(100);
      return response.headers.get("content-type").split(";")[0];
    });
    expect((await Promise.all(assets)).sort()).toEqual(["image/svg+xml", "text/css", "text/javascript"]);
  });
});
