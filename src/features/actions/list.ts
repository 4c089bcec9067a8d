import { isRequired } from "../../actions/format.ts";
import type { Context } from "../../core/context.ts";
import type { ResultEndFrame, ResultFrame } from "../../protocol/frames.ts";
import { advice, FOR_ALL_OF_THEM } from "../../protocol/hint.ts";
import { resultOf } from "../history/rows.ts";
import { checkActions } from "./check.ts";
import type { ListInputs } from "./inputs.ts";
import { offeredActions } from "./offered.ts";

const COLUMNS = { name: "text", description: "text", writes: "bool", max_rows: "int4", inputs: "json" };

export async function listActions({ check }: ListInputs, context: Context): Promise<ResultFrame | ResultEndFrame> {
  const actions = [...(await offeredActions(context.destination)).values()];
  if (check) await checkActions(actions, context);
  async function* rows(): AsyncGenerator<Record<keyof typeof COLUMNS, unknown>> {
    for (const { name, description, writes, maxRows, inputs } of actions) {
      const listed = [...inputs].map(([input, rules]) => [input, { ...rules, required: isRequired(rules) }]);
      yield { name, description, writes, max_rows: maxRows, inputs: Object.fromEntries(listed) };
    }
  }
  return resultOf(COLUMNS, rows(), context, advice`There are more. ${FOR_ALL_OF_THEM}`);
}
