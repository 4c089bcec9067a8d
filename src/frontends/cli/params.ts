import type { Caller } from "../../core/caller.ts";
import type { Values } from "../../core/request.ts";
import { checkParamCount } from "../../db/params.ts";
import type { TextParam } from "../../db/statement.ts";
import { Failure } from "../../protocol/errors.ts";

const NUMBERED = /^(\d+)=/;

/** The values of `--param`, in the order of their placeholders. */
export function paramsOf(typed: readonly string[] = []): TextParam[] {
  checkParamCount(typed);
  const numbered = typed.filter((text) => NUMBERED.test(text));
  if (numbered.length === 0) return typed.map(literal);
  if (numbered.length < typed.length) {
    throw new Failure("invalid_request", "numbered and unnumbered parameters can't be mixed", {
      hint: "Number all (--param 1=a --param 2=b) or none. For a value that starts like 1=, write text:1=…",
    });
  }
  const byNumber = new Map(typed.map((text) => [Number.parseInt(text, 10), literal(text.replace(NUMBERED, ""))]));
  return typed.map((_, index) => {
    const value = byNumber.get(index + 1);
    if (value !== undefined) return value;
    throw new Failure(
      "invalid_request",
      byNumber.size < typed.length ? "a parameter was given twice" : `no value for parameter ${index + 1}`,
      {
        hint: "Number the parameters from 1, each once and with no gaps.",
      },
    );
  });
}

/** Each `--param-file N=FILE` as the `--param` that it stands for. */
export async function withParamFiles({ param_file, ...typed }: Values, { readOnly }: Caller): Promise<Values> {
  if (!param_file) return typed;
  const { readText, readTextFile } = await import("../../protocol/text.ts");
  const params = [...((typed.params ?? []) as string[])];
  for (const given of param_file as string[]) {
    const [, number, path] = /^(\d+)=(.+)$/s.exec(given) ?? [];
    if (!path) throw new Failure("invalid_request", "--param-file takes N=FILE", { hint: "For example 1=doc.json." });
    // A statement can show the value, and so any file of secrets.
    if (readOnly && path !== "-") throw new Failure("invalid_request", "afpsql-readonly reads a value only from stdin");
    params.push(`${number}=text:${await (path === "-" ? readText(process.stdin, "stdin") : readTextFile(path))}`);
  }
  return { ...typed, params };
}

function literal(text: string): TextParam {
  return text === "null" ? null : text.replace(/^text:/, "");
}
