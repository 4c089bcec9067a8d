import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => join(folder, file));
const sources = filesIn("src");
const texts = new Map([...sources, ...filesIn("test")].map((file) => [file, readFileSync(file, "utf8")]));

/** Static, dynamic and type imports alike. */
const importsOf = (file) =>
  [...texts.get(file).matchAll(/(?:from |import\(|import )"(\.[^"]+\.ts)"/g)].map(([, path]) =>
    join(dirname(file), path),
  );

const DECLARED = /^export (?:declare |abstract |async )*(?:function\*?|const|let|class|interface|type|enum) (\w+)/gm;
const exportsOf = (file) => [...new Set([...texts.get(file).matchAll(DECLARED)].map(([, name]) => name))];

/** The library's users read these, and the build reads those. */
const ENTRY_POINTS = ["src/index.ts", "src/frontends/cli/launch-words.ts", "src/frontends/cli/main.ts"];
const inner = sources.filter((file) => !ENTRY_POINTS.includes(file));

/** One cycle for each edge that closes one. */
function cyclesIn(graph) {
  const cycles = [];
  const seen = new Set();
  const visit = (node, path) => {
    if (path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node].join(" → "));
    if (seen.has(node)) return;
    seen.add(node);
    for (const next of new Set(graph.get(node))) visit(next, [...path, node]);
  };
  for (const node of graph.keys()) visit(node, []);
  return cycles;
}

test("a cycle is found, and a diamond is none", () => {
  const graph = { a: ["b", "c"], b: ["d"], c: ["d", "a"], d: [] };
  expect(cyclesIn(new Map(Object.entries(graph)))).toEqual(["a → c → a"]);
});

test("no files import each other", () => {
  expect(cyclesIn(new Map(sources.map((file) => [file, importsOf(file)])))).toEqual([]);
});

test("no features import each other", () => {
  const featureOf = (file) => /^src\/features\/([\w-]+)\//.exec(file)?.[1];
  const graph = new Map();
  for (const file of sources.filter(featureOf)) {
    const own = featureOf(file);
    const others = importsOf(file)
      .map(featureOf)
      .filter((other) => other && other !== own);
    graph.set(own, [...(graph.get(own) ?? []), ...others]);
  }
  expect(cyclesIn(graph)).toEqual([]);
});

test("no exported name is declared twice", () => {
  const homes = new Map();
  for (const file of sources) for (const name of exportsOf(file)) homes.set(name, [...(homes.get(name) ?? []), file]);
  expect([...homes].filter(([, files]) => files.length > 1)).toEqual([]);
});

test("every export is named by a file that imports its module", () => {
  const named = new Set();
  for (const [file, text] of texts) {
    const words = new Set(text.match(/\w+/g));
    for (const target of importsOf(file).filter((each) => texts.has(each)))
      for (const name of exportsOf(target)) if (words.has(name)) named.add(`${target}: ${name}`);
  }
  const exported = inner.flatMap((file) => exportsOf(file).map((name) => `${file}: ${name}`));
  expect(exported.filter((each) => !named.has(each))).toEqual([]);
});
