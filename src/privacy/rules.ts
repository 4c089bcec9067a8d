// What the rules say of a name, and whether each of them names something.
import { catalogQuery } from "../catalog/query.ts";
import { type Reply, rowsOf, type Statement } from "../db/statement.ts";
import { Failure } from "../protocol/errors.ts";
import { patternFor } from "../protocol/pattern.ts";
import { type PrivacyRules, RULE_KEYS } from "../protocol/privacy-rules.ts";
import { unquotedIdent } from "../sql/quote.ts";

/** A `withheld` column is computed from a private value, in a way that no pseudonym can stand for. */
export type Level = "clear" | "lookup" | "masked" | "withheld" | "hidden";

interface Rule {
  readonly key: (typeof RULE_KEYS)[number];
  readonly text: string;
  /** For the schema, the table and the column: a pattern that means the same to JavaScript and to PostgreSQL. */
  readonly patterns: readonly string[];
  readonly tests: readonly RegExp[];
}

const PART = /"(?:[^"]|"")+"|[^".]+/g;
const ANY = "^.*$";

/** A name in quotes is exact. Any other takes `*`, and matches in either case. */
function patternOf(part: string): string {
  const plain = (text: string): string => patternFor([text]);
  if (part.startsWith('"')) return `^${plain(unquotedIdent(part))}$`;
  const eitherCase = (text: string): string =>
    plain(text).replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`);
  return `^${part.trim().split("*").map(eitherCase).join(".*")}$`;
}

function ruleOf(key: Rule["key"], text: string): Rule {
  const parts = text.match(PART) ?? [];
  const least = key === "hide_tables" ? 1 : 2;
  if (parts.join(".") !== text || parts.length < least || parts.length > least + 1) {
    throw new Failure("invalid_request", `the privacy rule ${JSON.stringify(text)} is not valid`, {
      rules: [text],
      hint: `Write it as [SCHEMA.]TABLE${least === 2 ? ".COLUMN" : ""}. A name may hold *, or be in double quotes.`,
    });
  }
  const patterns = [...(parts.length === least ? [ANY] : []), ...parts.map(patternOf)];
  return { key, text, patterns, tests: patterns.map((pattern) => new RegExp(pattern, "s")) };
}

const UNMATCHED = `select place from unnest($1::text[], $2::text[], $3::text[]) with ordinality rule (s, t, a, place)
  where not exists (
    select from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.relkind in ('r', 'p', 'v', 'm', 'f') and n.nspname not in ('pg_catalog', 'information_schema')
      and c.relname ~ t and n.nspname ~ s and (a is null or exists (
        select from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped and attname ~ a offset 0)))`;

/** Each table and column that a rule names. A table has the number 0. */
const MATCHED = `select c.oid::int8, coalesce(attnum, 0) as number, place
  from unnest($1::text[], $2::text[], $3::text[]) with ordinality rule (s, t, a, place)
    join pg_class c on c.relname ~ t and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.oid >= 16384
    join pg_namespace n on n.oid = c.relnamespace and n.nspname ~ s
    left join pg_attribute on attrelid = c.oid and attnum > 0 and attname ~ a
  where a is null or attnum is not null`;

interface NamedRelation {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  readonly columns: readonly { readonly number: number; readonly name: string }[];
}

export class RuleMatcher {
  readonly #rules: readonly Rule[];
  /** By OID and column number, the rules that have been seen to name it. */
  readonly #named = new Map<number, Map<number, Set<Rule>>>();

  constructor(rules: PrivacyRules) {
    this.#rules = RULE_KEYS.flatMap((key) => (rules[key] ?? []).map((text) => ruleOf(key, text)));
  }

  #has(key: Rule["key"], ...names: readonly string[]): boolean {
    return this.#rules.some((rule) => rule.key === key && names.every((name, at) => rule.tests[at]?.test(name)));
  }

  hidesTable(schema: string, table: string): boolean {
    return this.#has("hide_tables", schema, table);
  }

  /** By its name alone. A column can also inherit a level. */
  levelOf(...names: readonly [schema: string, table: string, column: string]): Exclude<Level, "withheld"> {
    if (this.#has("hide_columns", ...names)) return "hidden";
    if (this.#has("lookup_columns", ...names)) return "lookup";
    return this.#has("mask_columns", ...names) || this.#has("added_masks", ...names) ? "masked" : "clear";
  }

  /** Only a rule that the caller may have added masks it. */
  isAdded(...names: readonly [schema: string, table: string, column: string]): boolean {
    return !this.#has("mask_columns", ...names) && !this.#has("lookup_columns", ...names);
  }

  /** A column rule spells out this table's name. */
  namesTable(schema: string, table: string): boolean {
    return this.#rules.some(
      ({ tests, patterns }) => !patterns[1]?.includes(".*") && tests[0]?.test(schema) && tests[1]?.test(table),
    );
  }

  /** The patterns of what is hidden: two for a table, and three for a column. */
  get hiddenPatterns(): (readonly string[])[] {
    return this.#rules.filter(({ key }) => key.startsWith("hide")).map(({ patterns }) => patterns);
  }

  /** The patterns of each rule that makes a column private. */
  get columnPatterns(): (readonly string[])[] {
    return this.#rules.map(({ patterns }) => patterns).filter(({ length }) => length === 3);
  }

  /** Its reply is for `requireMatches`. */
  get matching(): Statement {
    return catalogQuery(UNMATCHED, this.#parts);
  }

  /** Its reply is for `remember`. */
  get listing(): Statement {
    return catalogQuery(MATCHED, this.#parts);
  }

  get #parts(): (string | null)[][] {
    return [0, 1, 2].map((at) => this.#rules.map(({ patterns }) => patterns[at] ?? null));
  }

  remember(reply: Reply): void {
    for (const { oid, number, place } of rowsOf<{ oid: number; number: number; place: number }>(reply))
      this.#note(oid, number, this.#rules[place - 1] as Rule);
  }

  #note(oid: number, number: number, rule: Rule): void {
    const columns = this.#named.get(oid) ?? new Map<number, Set<Rule>>();
    this.#named.set(oid, columns.set(number, (columns.get(number) ?? new Set()).add(rule)));
  }

  /** A rule with `*` still matches something when a rename has taken one table or column from under it. */
  requireKept({ oid, schema, name, columns }: NamedRelation, isCommitted: boolean): void {
    const ofTable = this.#rules.filter(({ tests }) => tests[0]?.test(schema) && tests[1]?.test(name));
    const before = this.#named.get(oid);
    for (const { number, name: column } of [{ number: 0, name: "" }, ...columns]) {
      const now = ofTable.filter(({ tests: [, , test] }) => (number === 0 ? !test : test?.test(column)));
      const lost = [...(before?.get(number) ?? [])].find((rule) => !now.some(({ key }) => key === rule.key));
      if (lost)
        throw new Failure("invalid_request", `a rename has taken data from under the privacy rule "${lost.text}"`, {
          rules: [lost.text],
          hint: "Add a rule for the new name, and start afpsql again.",
        });
      for (const rule of isCommitted ? now : []) this.#note(oid, number, rule);
    }
  }

  requireMatches(reply: Reply): void {
    const rules = rowsOf<{ place: number }>(reply).map(({ place }) => this.#rules[place - 1]?.text);
    const texts = rules.map((text) => JSON.stringify(text));
    if (texts.length === 0) return;
    const subject = texts.length > 1 ? `rules ${texts.join(", ")} match` : `rule ${texts[0]} matches`;
    throw new Failure("invalid_request", `the privacy ${subject} nothing in this database`, {
      rules,
      hint: "Correct the name, or remove the rule. Nothing runs until every rule matches.",
    });
  }
}

export const ruleMatcher = (rules: PrivacyRules): RuleMatcher => new RuleMatcher(rules);
