import { fieldLines, isRecord } from "../output/table/fields.ts";
import type { View } from "../output/view.ts";
import type { AnyEffect, Detail } from "../protocol/effect.ts";
import { encodeJson } from "../protocol/json.ts";
import { renderDiff } from "./review/diff.ts";

export const proposalView: View = {
  table: (frame, style) => (frame.code === "proposal" ? fieldLines({ ...frame, code: undefined }, style) : undefined),

  /** An effect with its detail is a diff, in a reply, a list or a refusal. */
  members({ effect, detail }, { colour }) {
    if (!isRecord(effect) || !isRecord(detail) || !Array.isArray(detail.rows)) return undefined;
    // The counts become numbers again; the rows' values stay exact.
    const diff = renderDiff(JSON.parse(encodeJson(effect)) as AnyEffect, detail as unknown as Detail, colour);
    return new Map([
      ["effect", diff.split("\n").slice(0, -1)],
      ["detail", []],
    ]);
  },
};
