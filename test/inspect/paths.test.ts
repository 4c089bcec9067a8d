import { expect, test } from "vitest";
import { joinPaths, MAX_PATHS } from "../../src/features/inspect/join-paths.ts";

const table = (name) => ({ oid: name, path: name, alias: name });
const key = (child, parent, column = `${parent}_id`) => ({
  child: table(child),
  parent: table(parent),
  columns: [column],
  referenced: ["id"],
  operators: ["="],
  nullable: false,
  unique: false,
});

test("a table that links two comes before a parent that they merely share", () => {
  const keys = [key("a", "shared"), key("b", "shared"), key("link", "a"), key("link", "b")];
  expect(joinPaths(keys, table("a"), table("b")).map((path) => path.multiplies_at)).toEqual([["link"], ["b"]]);
});

test("2^200 equal paths are not all walked", () => {
  const keys = Array.from({ length: 200 }, (_, n) => ["x", "y"].map((column) => key(`t${n}`, `t${n + 1}`, column)));
  const paths = joinPaths(keys.flat(), table("t0"), table("t200"));
  expect(new Set(paths.map(({ sql }) => sql)).size).toBe(MAX_PATHS + 1);
});
