import { Failure } from "../protocol/errors.ts";
import { plainStringsIn } from "./split.ts";

/** With standard_conforming_strings off, the server would end or read such a string otherwise than our parser does. */
export function refuseBackslashStrings(sql: string): void {
  if (!sql.includes("\\")) return;
  for (const text of plainStringsIn(sql)) {
    if (!text.includes("\\")) continue;
    throw new Failure(
      "unsupported_statement",
      "standard_conforming_strings is off, so a backslash in a '…' string is ambiguous",
      { hint: "Write E'…' for escapes such as \\n, and a parameter or $$…$$ for a backslash itself." },
    );
  }
}
