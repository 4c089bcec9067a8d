import type { Frame } from "../protocol/frames.ts";
import type { Command, Declaration } from "./command.ts";
import type { Context, LocalContext } from "./context.ts";
import type { Inputs, ValuesOf } from "./inputs.ts";

/** Returns the request's terminal frame, or throws a Failure or a SqlError. */
type Executor<Declared, Reply> = (
  inputs: Declared extends { readonly inputs: infer Given extends Inputs } ? ValuesOf<Given> : object,
  context: Declared extends { readonly local: true } ? LocalContext : Context,
) => Promise<Reply> | Reply;

/** Checks a declaration against its executor. `load` imports that on first use, so that start-up doesn't pay for it. */
export function defineCommand<const Declared extends Declaration, Reply extends Frame>(
  declaration: Declared,
  load: () => Promise<Executor<NoInfer<Declared>, Reply>>,
): Command<Declared, Reply> {
  return { ...declaration, load };
}
