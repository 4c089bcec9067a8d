import fc from "fast-check";
import { expect, test } from "vitest";
import { Framer } from "../../src/db/framer.ts";
import { JsonBuffer } from "../../src/db/values/json-buffer.ts";
import { writerFor } from "../../src/db/values/types.ts";
import { LineSplitter } from "../../src/frontends/pipe/lines.ts";

const SEEDED = { seed: 7, numRuns: 2000 };
const cuts = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

function feed(sink, bytes, sizes) {
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const next = at + sizes[turn % sizes.length];
    sink.push(bytes.subarray(at, next));
    at = next;
  }
}

test("messages come out whole however the stream is cut", () => {
  const messageOf = (body) => Buffer.concat([Buffer.from([0x44, 0, 0, 0, body.length + 4]), body]);
  const property = fc.property(fc.array(fc.uint8Array().map(messageOf)), cuts, (messages, sizes) => {
    const seen = [];
    feed(new Framer((source, start, end) => seen.push(source.subarray(start, end))), Buffer.concat(messages), sizes);
    expect(seen).toEqual(messages);
  });
  fc.assert(property, SEEDED);
});

test("lines come out whole however the stream is cut, and a long one is reported once", () => {
  const line = fc.string({ tx: fc.constantFrom("a", "é", "\r", "😀"), maxLength: 8 });
  const property = fc.property(fc.array(line), cuts, (lines, sizes) => {
    const seen = [];
    const splitter = new LineSplitter(
      12,
      (bytes) => seen.push(bytes.toString()),
      () => seen.push("too long"),
    );
    feed(splitter, Buffer.from(lines.join("\n")), sizes);
    splitter.endLine();
    expect(seen).toEqual(lines.filter(Boolean).map((text) => (Buffer.byteLength(text) > 12 ? "too long" : text)));
  });
  fc.assert(property, SEEDED);
});

test("malformed arrays and composites end in decode_failed or in output of a bounded size", () => {
  const text = { name: "text", kind: "text" };
  const array = (element) => ({ name: "array", kind: "array", element, delimiter: "," });
  const pair = {
    name: "pair",
    kind: "composite",
    fields: [
      { name: "a", type: text },
      { name: "b", type: array(text) },
    ],
  };
  const garbage = fc.string({ tx: fc.constantFrom(...'{}()[]",\\a=', "NULL"), maxLength: 20 });
  const property = fc.property(fc.constantFrom(array(text), pair, array(pair)), garbage, (type, input) => {
    const out = new JsonBuffer(0);
    try {
      writerFor(type, "exact")(out, Buffer.from(input), 0, input.length);
    } catch (error) {
      return error.code === "decode_failed";
    }
    return out.length <= 16 * (input.length + 1);
  });
  fc.assert(property, SEEDED);
});
