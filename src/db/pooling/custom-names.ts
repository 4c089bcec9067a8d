import type { Step } from "../steps.ts";

const MAX_NAMES = 1000;
const NAME = String.raw`"?[a-z_]\w{0,62}"?(?:\."?[a-z_]\w{0,62}"?){1,4}`;
const BEING_SET = new RegExp(String.raw`\b(?:set_config\s*\(\s*'+|(?:re)?set\s+(?:session\s+)?)(${NAME})`, "gi");
const QUOTED = new RegExp(`'(${NAME})'`, "gi");

/** What may be the names of custom settings, such as app.tenant, in the caller's statements. The likeliest come first. */
export function customNames(steps: readonly Step[]): string[] {
  const statements = steps.flatMap(({ result }) => (result && !result.statement.own ? [result.statement] : []));
  const texts = statements.flatMap(({ sql, params = [] }) => [sql, ...params.map((value) => `'${value}'`)]);
  const names = new Set<string>();
  for (const pattern of [BEING_SET, QUOTED]) {
    for (const text of texts) {
      for (const [, name = ""] of text.matchAll(pattern)) {
        if (names.size === MAX_NAMES) return [...names];
        names.add(name.replaceAll('"', "").toLowerCase());
      }
    }
  }
  return [...names];
}
