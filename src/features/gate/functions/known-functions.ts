// The read guard's lists, as functions of the gate.
import { NAME_READERS, TEXT_RUNNERS, UNFOLLOWABLE, UNSAFE_COMMANDS, UNSAFE_PATTERNS } from "../../../sql/builtins.ts";
import { HARMLESS, type Lists, OUTWARD, OUTWARD_LANGUAGES, SQL_BUILDERS } from "../../../sql/extensions.ts";
import { literal } from "../../../sql/quote.ts";

const REFUSED = { ...UNSAFE_PATTERNS, ...UNFOLLOWABLE };

const matches = (patterns: readonly string[]): string => `p_name ~ ${literal(`^(?:${patterns.join("|")})$`)}`;

const test = (name: string, patterns: readonly string[]): string =>
  `create function ${name}(p_name name) returns boolean immutable return ${matches(patterns)};`;

const reason = (name: string, cases: readonly (readonly [why: string, patterns: readonly string[]])[]): string =>
  `create function ${name}(p_name name) returns text immutable return case
  ${cases.map(([why, patterns]) => `when ${matches(patterns)} then ${literal(why)}`).join("\n  ")} end;`;

const listing = (name: string, lists: Lists): string =>
  `create function ${name}(p_extension name, p_name name) returns boolean immutable return case p_extension
  ${Object.entries(lists)
    .map(([extension, patterns]) => `when ${literal(extension)} then ${matches(patterns)}`)
    .join("\n  ")} else false end;`;

export const knownFunctions: string = `${[
  reason("why_unsafe", Object.entries(REFUSED)),
  reason(
    "why_unsafe_command",
    Object.entries(UNSAFE_COMMANDS).map(([words, why]) => [why, [words]]),
  ),
  test("is_notable", [...Object.values(REFUSED).flat(), NAME_READERS, "ts_rewrite", "set_config"]),
  test("runs_text", [...TEXT_RUNNERS, NAME_READERS, "ts_rewrite"]),
  test("is_outward_language", OUTWARD_LANGUAGES),
  listing("is_harmless", HARMLESS),
  listing("is_outward", OUTWARD),
  listing("builds_sql", SQL_BUILDERS),
].join("\n\n")}\n`;
