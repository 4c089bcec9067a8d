// Decides whether a write is certain to fail, might fail, or will go through.

import type { Reply, Statement } from "../../../../db/statement.ts";
import { rowCount } from "../../../../proposals/review/diff.ts";
import type { Warning } from "../../../../protocol/effect.ts";
import { SqlError, type SqlErrorFields } from "../../../../protocol/errors.ts";
import type { Blocker } from "../../../../protocol/frames.ts";
import type { ChangeLog } from "../../changes/change-log.ts";
import { outgoing } from "../../changes/columns.ts";
import { idOf, levelOf, type TableDelta } from "../../changes/delta.ts";
import { type SideEffects, sideEffectsOf } from "../../changes/side-effects.ts";
import { groupedBy } from "../../grouped.ts";
import { shown } from "../../queries/sql-text.ts";
import { unsupported } from "../../refusals.ts";
import type { ForeignKeyInfo } from "../../tables/table.ts";
import { type Attachment, changesChildren, edgesOf } from "../cascades.ts";
import { AT_COMMIT, type ConstraintCheck, narrowed, type Violation } from "./check.ts";
import { blockerCheck, parentCheck, seeking } from "./references.ts";
import { outOfBounds, rowRuleChecks } from "./row-rules.ts";
import { uniqueChecks } from "./unique.ts";

interface ConstraintChecks {
  readonly statements: readonly Statement[];
  /** Throws the error that the write is certain to give. */
  verdict(replies: readonly Reply[], isFollowed?: boolean): Warning[];
}

export function constraintChecksOf(
  log: ChangeLog,
  probes: readonly TableDelta[],
  attachments: readonly Attachment[],
  major: number,
): ConstraintChecks {
  const { outcome } = log;
  const withEarlier = [...log.earlier, ...outcome];
  const leaves = new Set(log.earlier.length > 0 ? outcome.flatMap(({ rows }) => rows.map(({ into }) => into)) : []);
  const newRows = [...probes, ...outcome].filter(({ operation }) => operation !== "delete");
  const unchecked: Warning[] = [];
  const ifReadable = (
    key: ForeignKeyInfo,
    side: ForeignKeyInfo["child"],
    check: () => ConstraintCheck | undefined,
  ): ConstraintCheck[] => {
    const made = side.visible && !key.temporal ? check() : null;
    if (made === null) {
      unchecked.push({
        code: "unchecked",
        message: `the foreign key ${key.name} can't be checked against ${shown(side)}`,
      });
    }
    return made ? [made] : [];
  };
  const parentChecks = (delta: TableDelta): ConstraintCheck[] =>
    outgoing(delta.table).flatMap((key) => {
      const children = seeking(delta, key);
      return children ? ifReadable(key, key.parent, () => parentCheck(children, key, withEarlier)) : [];
    });
  const checks = [
    ...newRows.flatMap(rowRuleChecks),
    ...uniqueChecks(log, [...narrowed(log.earlier, () => (row) => leaves.has(row.into)), ...outcome]),
    ...log.deltas
      .flatMap(edgesOf)
      .filter(({ action }) => !changesChildren(action))
      .flatMap((edge) => ifReadable(edge.key, edge.key.child, () => blockerCheck(edge, log, outcome, major))),
    ...outcome.flatMap(parentChecks),
    ...inPassing(log, attachments).flatMap((delta) => [...rowRuleChecks(delta), ...parentChecks(delta)].map(byOrder)),
  ];
  return {
    statements: checks.map(({ statement }) => statement),
    verdict(replies, isFollowed) {
      const violations = [...newRows.map(outOfBounds), ...checks.map(({ judge }, at) => judge(replies[at] as Reply))]
        .filter((violation) => violation !== undefined)
        .sort((one, other) => one.phase - other.phase || one.row - other.row);
      const sideEffects = sideEffectsOf(log.deltas);
      const certain = violations.find((violation) => !violation.byOrder && !mayBePrevented(violation, sideEffects));
      if (certain?.phase === AT_COMMIT && isFollowed) {
        throw unsupported(`a later statement would have to put a deferred constraint right: ${certain.error.message}`);
      }
      if (certain) throw new SqlError({ ...certain.error, ...(certain.blocker && allBlockers(violations)) });
      return [...unchecked, ...violations.map(warningOf)];
    },
  };
}

/** PostgreSQL names only the first. Keys that each partition declares count as one. */
function allBlockers(violations: readonly Violation[]): Pick<SqlErrorFields, "blockers" | "hint"> {
  const alike = groupedBy(
    violations.flatMap(({ blocker }) => blocker ?? []),
    ({ table, columns }) => JSON.stringify([table, columns]),
  );
  const blockers = [...alike.values()].map((group) => ({
    ...(group[0] as Blocker),
    row_count: group.reduce((sum, { row_count }) => sum + row_count, 0),
  }));
  const named = blockers.map(
    ({ table, columns, row_count }) => `${rowCount(row_count)} of ${table} (${columns.join(", ")})`,
  );
  return { blockers, hint: `It is blocked by ${named.join(", ")}. Delete or change those earlier in the same change.` };
}

/** Rows that a key may update shortly before another deletes them. Their constraints hold in between too. */
function inPassing(log: ChangeLog, attachments: readonly Attachment[]): TableDelta[] {
  const updates = attachments.map(({ children }) => children).filter(({ operation }) => operation === "update");
  return narrowed(updates, (delta) => (row) => {
    const last = log.history(idOf(row)).at(-1)?.delta;
    return last?.operation === "delete" && levelOf(last) >= levelOf(delta);
  });
}

function byOrder({ statement, judge }: ConstraintCheck): ConstraintCheck {
  return {
    statement,
    judge(reply) {
      const violation = judge(reply);
      return violation && { ...violation, byOrder: true };
    },
  };
}

/** AFTER triggers run in the order of their names, among those that enforce the first level's foreign keys. */
function mayBePrevented({ phase }: Violation, { rules, triggers }: SideEffects): boolean {
  const comesFirst = (name: string): boolean => phase === AT_COMMIT || phase > 1 || (phase === 1 && name < "RI_D");
  return (
    rules.length > 0 || triggers.some(({ onlyStamps, before, name }) => !onlyStamps && (before || comesFirst(name)))
  );
}

/** The error's detail is left out, since an effect holds no row values. */
function warningOf({ error, byOrder }: Violation): Warning {
  return byOrder
    ? { code: "row_order", message: `depending on the order of the rows, the write may fail: ${error.message}` }
    : { code: "may_fail", message: `unless a trigger or rule prevents it, the write will fail: ${error.message}` };
}
