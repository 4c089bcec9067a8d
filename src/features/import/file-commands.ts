// Lets the statement of another command read files.
import type { Context } from "../../core/context.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { CSV_INPUTS } from "./csv/options.ts";
import type { FileInputs } from "./input/run.ts";

const CSV_OPTIONS = Object.keys(CSV_INPUTS) as (keyof typeof CSV_INPUTS)[];

/** The executor of a command that declares INPUT_FILES. Without a file, nothing more is loaded. */
export function withInputFiles<Given extends FileInputs, Reply extends Frame>(
  execute: (inputs: Given, context: Context) => Promise<Reply>,
  { takesSeveral = false } = {},
): typeof execute {
  return (inputs, context) => {
    if (inputs.input?.length) {
      return import("./input/run.ts").then(({ runWithFiles }) => runWithFiles(execute, inputs, context, takesSeveral));
    }
    const stray = CSV_OPTIONS.find((name) => inputs[name] !== undefined);
    if (!stray) return execute(inputs, context);
    const hint = advice`${flag(stray)} says how to read the file of an ${flag("input")}.`;
    throw new Failure("invalid_request", "there is no file to read", { hint });
  };
}
