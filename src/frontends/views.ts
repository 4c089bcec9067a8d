import type { View } from "../output/view.ts";

/** The views of all commands, since a pipe may run any of them. */
export async function loadViews(): Promise<View[]> {
  const { COMMANDS } = await import("../features/commands.ts");
  return [...new Set(await Promise.all(COMMANDS.flatMap(({ view }) => view?.() ?? [])))];
}
