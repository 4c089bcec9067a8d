import fc from "fast-check";
import { expect, test } from "vitest";
import { bytesOf, readLargeStream } from "../../src/sql/files/large-file.ts";
import { splitStatements } from "../../src/sql/split.ts";
import { afpsql, tempFile } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

const db = useDatabase("create unlogged table page (body text)");

async function piecesOf(text) {
  const pieces = [];
  for (const { copy, ...piece } of splitStatements(text, "psql file")) {
    const chunks = [];
    if (copy) for await (const chunk of bytesOf(copy.data)) chunks.push(chunk);
    pieces.push({ ...piece, data: copy && Buffer.concat(chunks).toString() });
  }
  return pieces;
}

test("leaving the data on the disk changes no statement, place or byte", async () => {
  const line = fc.constantFrom(
    ...["COPY t (a) FROM stdin;\n", "copy t from stdin csv; -- é\r\n", "copy t from stdin\ncsv;\n", "\\.\n", "\\.\r\n"],
    ...[
      "select 'from stdin';\n",
      "select $$\n",
      "$$;\n",
      "-- copy t from stdin;\n",
      "1\té\n",
      "\n",
      `${"x".repeat(1500)}\n`,
    ],
  );
  const texts = fc.tuple(fc.array(line, { maxLength: 12 }), fc.constantFrom("", "x", "\\."));
  const agrees = fc.asyncProperty(texts, fc.integer({ min: 1, max: 40 }), async ([lines, last], root) => {
    const text = lines.join("") + last;
    const expected = await piecesOf(text).catch(({ message }) => message);
    const bytes = Buffer.from(text);
    const size = root ** 2 + 20;
    const chunks = Array.from({ length: bytes.length / size + 1 }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    expect(
      await readLargeStream(chunks, "text")
        .then(piecesOf)
        .catch(({ message }) => message),
    ).toEqual(expected);
  });
  await fc.assert(agrees, { seed: 1, numRuns: 400 });
});

test("a file past the size limit loads if the rest is COPY data, also from stdin", async () => {
  const input = `truncate page;\ncopy page from stdin;\n${`${"x".repeat(1 << 20)}\n`.repeat(65)}\\.\nselect count(*) from page`;
  for (const path of [tempFile("dump.sql", input), "-"]) {
    const { frame } = await afpsql(["--dsn-secret", db.dsn, "--permission", "write", "--sql-file", path], { input });
    expect(frame).toMatchObject({ rows: [{ count: 65 }], line: 69 });
  }
});
