import type { Node } from "libpg-query";
import { as, nodesOf, textOf } from "./parser.ts";

export interface FunctionCall {
  /** Without its schema. */
  readonly name: string;
  readonly args: readonly Node[];
}

/** Everything in a statement that may call a function. Field syntax counts: `(x).f` and `t.f` can both mean `f(…)`. */
export function callsIn(statement: Node): FunctionCall[] {
  const calls: FunctionCall[] = [];
  const add = (part: Node | undefined, args: readonly Node[] = []): void => {
    const name = as("String", part)?.sval;
    if (name) calls.push({ name, args });
  };
  for (const node of nodesOf(statement)) {
    const call = as("FuncCall", node);
    if (call) add(call.funcname?.at(-1), call.args);
    for (const field of as("A_Indirection", node)?.indirection ?? []) add(field);
    for (const field of as("ColumnRef", node)?.fields?.slice(1) ?? []) add(field);
  }
  return calls;
}

/** The setting that a call of set_config names, or undefined when that is only known at run time. */
export function settingOf(call: FunctionCall): string | undefined {
  return textOf(call.args[0])?.toLowerCase();
}
