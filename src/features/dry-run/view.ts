import { annotation, githubLines } from "../../output/github.ts";
import type { View } from "../../output/view.ts";
import type { DryRunFrame, DryRunSummary } from "./frames.ts";

export const dryRunView: View = {
  github(frame) {
    const { summary } = frame as { readonly summary?: DryRunSummary };
    if (frame.code !== "dry_run" && !summary) return undefined;
    const lines = frame.code === "dry_run" ? doubtLines(frame) : githubLines(frame);
    return summary ? [...lines, summaryLine(summary)] : lines;
  },
};

function doubtLines(frame: DryRunFrame): string[] {
  return frame.unchecked ? [annotation("notice", frame, "Not fully checked", [frame.unchecked])] : [];
}

function summaryLine({ statements, faults, plan, types, syntax }: DryRunSummary): string {
  return `${statements} statement(s): ${faults} fault(s); checked as far as plan ${plan}, types ${types}, syntax ${syntax}`;
}
