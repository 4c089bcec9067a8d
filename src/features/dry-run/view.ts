import { annotation, githubLines } from "../../output/github.ts";
import type { View } from "../../output/view.ts";
import type { DryRunFrame, DryRunSummary, Finding } from "./frames.ts";

export const dryRunView: View = {
  github(frame) {
    const { summary } = frame as { readonly summary?: DryRunSummary };
    if (frame.code !== "dry_run" && !summary) return undefined;
    const lines =
      frame.code === "dry_run"
        ? [...doubtLines(frame), ...(frame.findings ?? []).map((each) => findingLine(each, frame))]
        : githubLines(frame);
    return summary ? [...lines, summaryLine(summary)] : lines;
  },
};

function doubtLines(frame: DryRunFrame): string[] {
  return frame.unchecked ? [annotation("notice", frame, "Not fully checked", [frame.unchecked])] : [];
}

const LEVELS = { info: "notice", warning: "warning", danger: "error" };

function findingLine({ code, severity, message, safer_sql, accepted }: Finding, frame: DryRunFrame): string {
  if (accepted) return annotation("notice", frame, `${code} (accepted)`, [message]);
  const safer = safer_sql && `Safer, with each statement committed on its own:\n${safer_sql}`;
  return annotation(LEVELS[severity], frame, code, [
    message,
    safer,
    `To accept this, write above it: -- afpsql: accept ${code}`,
  ]);
}

function summaryLine({ statements, faults, plan, types, syntax }: DryRunSummary): string {
  return `${statements} statement(s): ${faults} fault(s); checked as far as plan ${plan}, types ${types}, syntax ${syntax}`;
}
