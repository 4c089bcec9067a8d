import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { BINARY, cleanEnv, home, tempFile } from "../support/afpsql.ts";
import { failure, usePreviews } from "./oracle.ts";

const shop = usePreviews();
const folder = join(home, ".local/state/afpsql");
const SQL = "update note set body = 'new' where id = 1";
beforeEach(() =>
  shop.load("create table note (id int primary key, body text); insert into note values (1, 'old'), (2, 'old')"),
);

test("files are versioned JSON that only their user can read", async () => {
  const { receipt, proposal } = await shop.write(SQL);
  expect(statSync(folder).mode & 0o777).toBe(0o700);
  for (const name of readdirSync(folder)) expect(statSync(join(folder, name)).mode & 0o077).toBe(0);
  const read = (name) => JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
  expect(read(`${receipt}.receipt`)).toMatchObject({ afpsql: "receipt", format: 2 });
  expect(read(`${proposal}.proposal`).body.steps).toMatchObject([{ statement: { sql: SQL } }]);
});

test("a file from --out applies once, however it was saved again", async () => {
  const out = tempFile("fix.json", "");
  const frame = await shop.preview(SQL, { out });
  const indented = JSON.stringify(JSON.parse(readFileSync(out, "utf8")), null, 2);
  writeFileSync(out, `\ufeff${indented.replaceAll("\n", "\r\n")}\r\n\r\n`);
  expect(await shop.apply({ proposal: out })).toMatchObject({ code: "receipt", proposal: frame.proposal });
  expect(await shop.apply(frame)).toMatchObject(failure("already_applied"));
});

test("--out overwrites a proposal and nothing else", async () => {
  const out = join(home, "again.json");
  for (const _ of [1, 2]) expect(await shop.preview(SQL, { out })).toMatchObject({ code: "proposal" });
  writeFileSync(out, "mine");
  expect(await shop.preview(SQL, { out })).toMatchObject(failure("invalid_request"));
  expect(readFileSync(out, "utf8")).toBe("mine");
});

test.each([
  ["a value", (text) => text.replace('["new"]', '["evil"]'), /edited/],
  ["the effect", (text) => text.replace('"row_count":1', '"row_count":0'), /edited/],
  ["the format", (text) => text.replace('"format":2', '"format":3'), /format 3/],
  ["its length", (text) => text.slice(0, 200), /damaged/],
  ["everything", () => "null", /damaged/],
])("a proposal is refused after a change to %s", async (_, edit, reason) => {
  const frame = await shop.preview(SQL);
  const path = join(folder, `${frame.proposal}.proposal.json`);
  writeFileSync(path, edit(readFileSync(path, "utf8")));
  expect(await shop.apply(frame)).toMatchObject({
    ...failure("invalid_request"),
    error: expect.stringMatching(reason),
  });
  expect(await shop.db.value("select body from note where id = 1")).toBe("old");
});

test("a name that is no proposal is refused", async () => {
  const { receipt } = await shop.write(SQL);
  for (const proposal of [
    "prp_0000000000000000",
    "../nothing",
    home,
    receipt,
    join(folder, `${receipt}.receipt.json`),
  ]) {
    expect(await shop.apply({ proposal })).toMatchObject(failure("invalid_request"));
  }
});

/** Runs afpsql where a file can't grow past a few kilobytes, so that a write fails half-way as on a full disk. */
function cramped(...args) {
  const command = ["-c", 'ulimit -f 8 && exec "$@"', "sh", process.execPath, BINARY, "--dsn-secret", shop.db.dsn];
  return JSON.parse(spawnSync("sh", [...command, ...args], { env: cleanEnv(), encoding: "utf8" }).stdout);
}

test("a full disk leaves no part of a file, and no write without its receipt", async () => {
  await shop.db.client.query("update note set body = repeat('x', 20000)");
  const proposal = await shop.preview(SQL);
  const [files, tables] = [readdirSync(folder), await shop.dump()];
  expect(cramped("preview", "--sql", SQL).error).toMatch(/cannot (save the proposal|write the history): EFBIG/);
  expect(cramped("apply", proposal.proposal, "--permission", "write").error).toMatch(/cannot save the receipt.*EFBIG/);
  expect([readdirSync(folder), await shop.dump()]).toEqual([files, tables]);
  expect(await shop.apply(proposal)).toMatchObject({ code: "receipt" });
});

test("old files of ours are pruned, and others left", async () => {
  const { receipt, proposal } = await shop.write(SQL);
  writeFileSync(join(folder, "mine.json"), "");
  const paths = [`${proposal}.proposal.json`, `${receipt}.receipt.json`, "mine.json"].map((name) => join(folder, name));
  const leftAfter = async (days) => {
    const then = Date.now() / 1000 - days * 86_400;
    for (const path of paths.filter(existsSync)) utimesSync(path, then, then);
    await shop.cli(["preview", "--sql", SQL]);
    return paths.map(existsSync);
  };
  expect(await leftAfter(8)).toEqual([false, true, true]);
  expect(await leftAfter(31)).toEqual([false, false, true]);
});
