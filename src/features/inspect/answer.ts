import type { Context } from "../../core/context.ts";
import { partNames } from "../../db/optional-parts.ts";
import type { Reply } from "../../db/statement.ts";
import { advice, anyOf, flag, type Hint, sentences, spell } from "../../protocol/hint.ts";
import { catalogRows } from "./catalog.ts";
import type { InspectFrame } from "./frames.ts";
import type { InspectRequest } from "./inputs.ts";
import { countOf, type InspectQuery } from "./query.ts";

/** Adds the sentences that are there to say. */
export function hinted(
  frame: InspectFrame,
  { caller }: Context,
  hints: readonly (Hint | false | undefined)[],
): InspectFrame {
  const lacking =
    frame.left_out && `Left out, as this server doesn't allow it: ${partNames(frame.left_out).join(", ")}.`;
  return { ...frame, hint: spell(sentences(...hints, lacking), caller.spelling) };
}

/** What a cap left out of a reply, and how to get it. Counting can take a round trip, which an uncut reply is spared. */
export async function whatWasCut(
  { takes }: InspectRequest,
  query: InspectQuery,
  reply: Reply,
  context: Context,
  noun = "rows",
): Promise<Hint | undefined> {
  if (!reply.cappedBy) return undefined;
  const [total] = query.isEager ? [reply] : await catalogRows<{ count: number }>(context, countOf(query));
  const narrowing = [
    takes.includes("schema") && !takes.includes("name") && !takes.includes("from") && flag("schema", "NAME"),
    takes.includes("term") && "more words",
    takes.includes("like") && flag("like", "PATTERN"),
  ].filter(Boolean);
  return sentences(
    `These are the first ${reply.rowCount} of ${total?.count} ${noun}.`,
    narrowing.length > 0 && advice`Narrow it with ${anyOf(...narrowing)}.`,
    advice`For all of them, ${anyOf(advice`raise ${flag(`inline_max_${reply.cappedBy}`)}`, advice`use ${flag("stream_rows")}`)}.`,
  );
}
