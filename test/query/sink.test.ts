import { expect, onTestFinished, test } from "vitest";
import { resolveDestination } from "../../src/connect/destination.ts";
import { EVERY_ROW } from "../../src/db/result.ts";
import { Session } from "../../src/db/session.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create type mood as enum ('fine')");
const GUARD = { access: "read", statementTimeoutMs: 0, lockTimeoutMs: 0 };

async function open() {
  const session = new Session((await resolveDestination({ dsn_secret: db.dsn }, {})).target);
  onTestFinished(() => session.close());
  return async (sql, sink) => (await session.run(GUARD, [{ sql, rows: { ...EVERY_ROW, sink } }]))[0];
}

test("a sink gets the types and each row's own bytes, and the reply only counts them", async () => {
  const run = await open();
  const seen = [];
  const reply = await run("select 'fine'::mood as m from generate_series(1, 2)", {
    start: ({ types }) => void seen.push(types[0].name),
    row: (source, start, end) => void seen.push(source.toString("utf8", start + 6, end)),
    end: () => 8,
  });
  expect(seen).toEqual(["mood", "fine", "fine"]);
  expect([reply.rowCount, reply.payloadBytes, String(reply.json)]).toEqual([2, 8, "[]"]);
});

test("a sink that throws fails its statement, and the session goes on", async () => {
  const run = await open();
  const row = () => {
    throw new Error("the disk is full");
  };
  await expect(run("select generate_series(1, 9)", { start() {}, row, end: () => 0 })).rejects.toThrow("disk is full");
  expect(String((await run("select 1 as n")).json)).toBe('[{"n":1}]');
});
