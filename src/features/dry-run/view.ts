import { annotation, githubLines } from "../../output/github.ts";
import { printable } from "../../output/terminal.ts";
import type { View } from "../../output/view.ts";
import type { DryRunFrame, DryRunSummary, Finding } from "./frames.ts";

export const dryRunView: View = {
  members({ param_types, findings }) {
    if (!param_types || !Array.isArray(findings) || findings.length === 0) return undefined;
    return new Map([["findings", (findings as unknown as Finding[]).flatMap(findingText)]]);
  },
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

/** A table would break up the script, which is there to be copied. */
function findingText({ code, severity, message, safer_sql, accepted }: Finding): string[] {
  const script = safer_sql?.split("\n").map((line) => `    ${line}`) ?? [];
  const heading = `${accepted ? "accepted" : severity} ${code}: ${message}`;
  return [heading, ...(script.length > 0 ? ["  Safer, with --autocommit:", ...script] : [])].map((line) =>
    printable(line),
  );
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
