// Hints are written for the command line. A model has a tool's arguments, and no flags.
import type { Frame } from "../../protocol/frames.ts";

const OWN_HINTS: Readonly<Record<string, string>> = {
  too_many_rows: "Check the WHERE clause. Only the operator can raise the limit.",
  proposal_expired: "Nothing was written. Preview again.",
};

const ARGUMENT = /--(dry-run|all-schemas|schema|like)\b(?: [A-Z]{2,})?/g;
const OUT_OF_REACH = /\s--[a-z]|pipe mode/;

export function hintForModel(frame: Frame): string | undefined {
  const { hint } = frame as { readonly hint?: string };
  // The hint of a SQL error is the server's.
  if (hint === undefined || frame.code === "sql_error") return hint;
  const own = frame.code === "error" ? OWN_HINTS[frame.error_code] : undefined;
  const sentences = (own ?? hint)
    .replace(ARGUMENT, (_, name: string) => name.replace("-", "_"))
    .replace(/ or --[a-z-]+/g, "")
    .split(/(?<=\.) /);
  return sentences.filter((sentence) => !OUT_OF_REACH.test(sentence)).join(" ") || "Only the operator can change this.";
}
