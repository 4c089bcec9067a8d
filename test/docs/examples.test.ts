// The examples in the docs are run as a reader would run them.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { cleanEnv, home } from "../support/afpsql.ts";
import { startCluster } from "../support/cluster.ts";
import { connect, dsnWith } from "../support/database.ts";

const SKILL = "skills/afpsql/SKILL.md";
const PAGES = ["README.md", SKILL, ...readdirSync("docs").map((name) => `docs/${name}`)].filter(
  (path) => path.endsWith(".md") && existsSync(path),
);

const blocksOf = (page, language) =>
  [...readFileSync(page, "utf8").matchAll(/^( *)```(\w*)\n(.*?)^\1```$/gms)]
    .filter((match) => match[2] === language)
    .map(([, indent, , body]) => body.replace(new RegExp(`^${indent}`, "gm"), ""));

/** Resolves with nothing if the program succeeds, and with the end of its output if not. */
const failureOf = (program, args, options) =>
  new Promise((settle) => {
    const done = (error, stdout, stderr) =>
      settle(error ? `${stdout.slice(-2000)}\n${stderr.slice(-2000)}` : undefined);
    execFile(program, args, { maxBuffer: 2 ** 28, ...options }, done).stdin.end();
  });

describe("shell examples", () => {
  const bin = mkdtempSync(join(home, "bin-"));
  for (const name of ["afpsql", "afpsql-readonly"]) symlinkSync(resolve(`bin/${name}.cjs`), join(bin, name));

  // The pages create roles under fixed names, so they get a cluster of their own.
  let cluster;
  let admin;
  beforeAll(async () => {
    // A role that a page makes must log in with its own password, though the owner's URL has one too.
    const rules = "local all all trust\nhost all postgres all trust\nhost all all all scram-sha-256\n";
    cluster = await startCluster({ prepare: ({ data }) => writeFileSync(join(data, "pg_hba.conf"), rules) });
    admin = await connect(cluster.dsn);
    await admin.query("create database shop");
    const shop = await connect(dsnWith(cluster.dsn, { pathname: "shop" }));
    await shop.query(readFileSync("src/connect/demo/shop.sql", "utf8"));
    await shop.end();
  });
  afterAll(async () => {
    await admin?.end();
    await cluster?.stop();
  });

  test.each(PAGES.filter((page) => blocksOf(page, "sh").length > 0))(
    "%s",
    async (page) => {
      await admin.query("create database page template shop");
      onTestFinished(async () => {
        await admin.query("drop database page with (force)");
        const { rows } = await admin.query("select oid::regrole::text from pg_roles where oid >= 16384");
        for (const { oid } of rows) await admin.query(`drop role ${oid}`);
      });
      const cwd = mkdtempSync(join(home, "page-"));
      const env = cleanEnv({
        HOME: cwd,
        XDG_CACHE_HOME: join(home, "cache"),
        PATH: [bin, dirname(process.execPath), cluster.bin, process.env.PATH].join(delimiter),
        AFPSQL_DSN_SECRET: dsnWith(cluster.dsn, { pathname: "page", password: "the-owners" }),
      });
      const script = blocksOf(page, "sh").join("\n");
      expect(await failureOf("bash", ["--norc", "-exo", "pipefail", "-c", script], { cwd, env })).toBeUndefined();
    },
    180_000,
  );
});

test("TypeScript examples compile against the built package, in a project with no other types", async () => {
  const project = mkdtempSync(join(home, "project-"));
  for (const path of ["package.json", "dist/types"]) {
    cpSync(path, join(project, "node_modules/afpsql", path), { recursive: true });
  }
  const files = PAGES.flatMap((page) =>
    blocksOf(page, "ts").map((block, index) => {
      const file = `${page.replaceAll("/", "-")}-${index + 1}.mts`;
      writeFileSync(join(project, file), block);
      return file;
    }),
  );
  expect(files).toContain("docs-library.md-1.mts");
  cpSync("test/library/typed-calls.txt", join(project, "typed-calls.mts"));
  files.push("typed-calls.mts");
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", target: "es2022", types: [] };
  writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
  expect(await failureOf(resolve("node_modules/.bin/tsc"), [], { cwd: project })).toBeUndefined();
});

const ERROR_CODES = readFileSync("src/protocol/error-code.ts", "utf8").match(/(?<=")\w+(?=")/g);
const codesMissingFrom = (text) => ERROR_CODES.filter((code) => !text.includes(`\`${code}\``));

test("the page on frames has every error code", () => {
  expect(codesMissingFrom(readFileSync("docs/frames.md", "utf8"))).toEqual([]);
});

test("the README links to each page from its table, once", () => {
  const [, table] = readFileSync("README.md", "utf8").split("\n## Docs\n");
  expect(table.match(/docs\/[\w-]+\.md/g).sort()).toEqual(PAGES.filter((page) => page.startsWith("docs/")).sort());
});

test("every link leads to a file, and to a heading of it", () => {
  const anchorsOf = (page) =>
    readFileSync(page, "utf8")
      .match(/(?<=^#+ ).*/gm)
      .map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  const broken = [...PAGES, "CHANGELOG.md"].flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)]
      .filter(([, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${page}: ${link}`),
  );
  expect(broken).toEqual([]);
});

test("the skill is in the Agent Skills format, and says what to do after each error", () => {
  const skill = readFileSync(SKILL, "utf8");
  const { name, description } = parse(skill.split("---\n")[1]);
  expect([name, description.length <= 1024]).toEqual(["afpsql", true]);
  expect(codesMissingFrom(skill)).toEqual([]);
});
