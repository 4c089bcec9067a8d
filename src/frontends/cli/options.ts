import { InvalidArgumentError, Option, type OptionValues } from "commander";
import { FORMATS } from "../../output/formats.ts";
import { MAX_SETTING } from "../../protocol/limits.ts";
import { DEFAULT_OPTIONS, NUMBER_STYLES, type Options, PERMISSIONS, ROW_SHAPES } from "../../protocol/options.ts";

/** A parser for an option that takes a whole number. */
export function wholeNumber(least: number, most: number = MAX_SETTING): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };
}

/** A parser for an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  earlier.push(value);
  return earlier;
}

/** The default stays out of commander, so that a profile's limits can stand in for it. */
function limit(name: keyof Options, least: number, help: string): Option {
  const flags = `--${name.replaceAll("_", "-")} <n>`;
  return new Option(flags, `${help} (default: ${DEFAULT_OPTIONS[name]})`).argParser(wholeNumber(least));
}

const group = (heading: string, options: Option[]): Option[] => options.map((option) => option.helpGroup(heading));

export const sharedOptions: readonly Option[] = [
  ...group("Statement:", [
    new Option("--sql <sql>", "exactly one statement").conflicts("sqlFile"),
    new Option("--sql-file <file>", "a file of statements, run in one transaction; - is stdin").argParser(repeated),
    new Option("--param <[n=]value>", "a value for $n; repeat it, all numbered or all in order").argParser(repeated),
    new Option("--permission <name>", "what may happen; the default is to read").choices(PERMISSIONS),
  ]),
  ...group("Look first:", [
    new Option("--dry-run", "check the statement without running it").conflicts([
      "explain",
      "explainAnalyze",
      "rehearse",
    ]),
    new Option("--explain", "give the plan without running the statement").conflicts(["explainAnalyze", "rehearse"]),
    new Option("--explain-analyze", "run the statement and give its measured plan").conflicts("rehearse"),
    new Option("--rehearse", "run it, report what it did, and roll it back"),
  ]),
  ...group("Size and time:", [
    limit("inline_max_rows", 0, "rows in a result"),
    limit("inline_max_bytes", 0, "bytes of rows in a result"),
    new Option("--stream-rows", "send every row, in batches"),
    limit("batch_rows", 1, "rows in a batch"),
    limit("batch_bytes", 1, "bytes of rows in a batch"),
    limit("statement_timeout_ms", 0, "time for a statement; 0 is no limit"),
    limit("lock_timeout_ms", 0, "time to wait for a lock; 0 is no limit"),
  ]),
  ...group("Output:", [
    new Option("--output <format>", "how frames are written").choices(FORMATS).default("json"),
    new Option("--rows <shape>", "each row as an object (the default) or an array").choices(ROW_SHAPES),
    new Option("--numbers <style>", "int8 and numeric with every digit (the default), or quoted").choices(
      NUMBER_STYLES,
    ),
    new Option("--log <categories>", "log events or their prefixes, comma-separated, or all").argParser(
      (text, earlier: string[] = []) => [...earlier, ...text.split(",")],
    ),
    new Option("--mode <mode>", "one command, JSON lines on stdin, or psql's arguments")
      .choices(["cli", "pipe", "psql"])
      .default("cli"),
  ]),
];

export function requestOptionsOf(values: OptionValues): Partial<Options> {
  const camel = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
  const names = ["permission", ...Object.keys(DEFAULT_OPTIONS)];
  return Object.fromEntries(
    names.map((name) => [name, values[camel(name)]]).filter(([, value]) => value !== undefined),
  );
}
