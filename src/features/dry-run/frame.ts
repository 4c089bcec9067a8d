import { columnInfo } from "../../core/results.ts";
import type { DryRunFrame, Finding, Severity } from "./frames.ts";
import type { Pass } from "./verdicts.ts";

/** `accepted` are the codes of the findings that the statement's comments accept. */
export function dryRunFrame(sql: string, pass: Pass, accepted: readonly string[], failOn?: Severity): DryRunFrame {
  const { checked, unchecked, values = [], described, impact } = pass;
  const findings = pass.findings?.map(
    (finding): Finding => (accepted.includes(finding.code) ? { ...finding, accepted: true } : finding),
  );
  const fails = ({ severity, accepted }: Finding): boolean =>
    !accepted && (severity === failOn || severity === "danger");
  return {
    code: "dry_run",
    sql,
    params: values,
    param_types: (described?.params ?? []).map((type) => type.name),
    columns: columnInfo(described?.columns),
    checked,
    unchecked,
    impact,
    findings,
    failed: (failOn && findings?.some(fails)) || undefined,
  };
}
