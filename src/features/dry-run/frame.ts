import { columnInfo } from "../../core/results.ts";
import type { DryRunFrame } from "./frames.ts";
import type { Pass } from "./verdicts.ts";

export function dryRunFrame(sql: string, { checked, unchecked, values = [], described }: Pass): DryRunFrame {
  return {
    code: "dry_run",
    sql,
    params: values,
    param_types: (described?.params ?? []).map((type) => type.name),
    columns: columnInfo(described?.columns),
    checked,
    unchecked,
  };
}
