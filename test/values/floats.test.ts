import fc from "fast-check";
import { expect, test } from "vitest";
import { writeBinaryFloat } from "../../src/db/values/floats.ts";
import { JsonBuffer } from "../../src/db/values/json-buffer.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase();
const SAMPLE = { seed: 3, numRuns: 20_000 };

/** Round numbers and powers of two are where ties and uneven neighbours are. */
const awkward = (twos, tens) =>
  fc.oneof(
    fc.tuple(fc.integer({ min: 1, max: 99 }), fc.integer(tens)).map(([digits, power]) => Number(`${digits}e${power}`)),
    fc.integer(twos).map((power) => 2 ** power),
    fc.tuple(fc.nat(2 ** 24), fc.integer({ min: -30, max: 40 })).map(([whole, power]) => whole * 2 ** power),
  );

test.each([
  ["float4", fc.oneof(fc.float(), awkward({ min: -149, max: 127 }, { min: -44, max: 36 }).map(Math.fround))],
  ["float8", fc.oneof(fc.double(), awkward({ min: -1074, max: 1023 }, { min: -323, max: 306 }))],
])("a binary %s gets the digits that PostgreSQL prints", async (type, floats) => {
  const values = [...fc.sample(floats, SAMPLE).map(String), "-0", "NaN", "-Infinity"];
  const sql = `select ${type}send(f) as bytes, to_json(f)::text as json from unnest($1::${type}[]) f`;
  const wrong = (await db.rows(sql, [values])).flatMap(({ bytes, json }) => {
    const out = new JsonBuffer(0);
    writeBinaryFloat(out, bytes, 0, bytes.length);
    const ours = out.bytes.toString("latin1", 0, out.length);
    return ours === json ? [] : [{ json, ours }];
  });
  expect(wrong.slice(0, 10)).toEqual([]);
});
