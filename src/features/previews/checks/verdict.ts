// Decides whether a write is certain to fail, might fail, or will go through.
import type { Reply, Statement } from "../../../db/statement.ts";
import type { Warning } from "../../../protocol/effect.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { type Batch, idOf, levelOf } from "../batch.ts";
import type { ForeignKey } from "../catalog/table.ts";
import { outgoing } from "../change.ts";
import { type Interference, interferenceWith } from "../interference.ts";
import type { Ledger } from "../ledger.ts";
import { type Attachment, acts, edgesOf } from "../reach.ts";
import { shown } from "../sql-text.ts";
import { AT_COMMIT, type Check, type Finding, narrowed } from "./check.ts";
import { blockerCheck, parentCheck, seeking } from "./references.ts";
import { outOfBounds, rowRuleChecks } from "./row-rules.ts";
import { uniqueChecks } from "./unique.ts";

export interface Trial {
  readonly statements: readonly Statement[];
  /** Throws the error that the write is certain to give. */
  verdict(replies: readonly Reply[]): Warning[];
}

export function trialOf(
  ledger: Ledger,
  probes: readonly Batch[],
  attachments: readonly Attachment[],
  major: number,
): Trial {
  const { outcome } = ledger;
  const newRows = [...probes, ...outcome].filter(({ operation }) => operation !== "delete");
  const unchecked: Warning[] = [];
  const ifReadable = (key: ForeignKey, side: ForeignKey["child"], check: () => Check | undefined): Check[] => {
    const made = side.visible && !key.temporal ? check() : null;
    if (made === null) {
      unchecked.push({
        code: "unchecked",
        message: `the foreign key ${key.name} can't be checked against ${shown(side)}`,
      });
    }
    return made ? [made] : [];
  };
  const parentChecks = (batch: Batch): Check[] =>
    outgoing(batch.table).flatMap((key) => {
      const children = seeking(batch, key);
      return children ? ifReadable(key, key.parent, () => parentCheck(children, key, outcome)) : [];
    });
  const checks = [
    ...newRows.flatMap(rowRuleChecks),
    ...uniqueChecks(ledger, outcome),
    ...ledger.batches
      .flatMap(edgesOf)
      .filter(({ action }) => !acts(action))
      .flatMap((edge) => ifReadable(edge.key, edge.key.child, () => blockerCheck(edge, ledger, outcome, major))),
    ...outcome.flatMap(parentChecks),
    ...inPassing(ledger, attachments).flatMap((batch) =>
      [...rowRuleChecks(batch), ...parentChecks(batch)].map(byOrder),
    ),
  ];
  return {
    statements: checks.map(({ statement }) => statement),
    verdict(replies) {
      const findings = [...newRows.map(outOfBounds), ...checks.map(({ judge }, at) => judge(replies[at] as Reply))]
        .filter((finding) => finding !== undefined)
        .sort((one, other) => one.phase - other.phase || one.row - other.row);
      const interference = interferenceWith(ledger.batches);
      const certain = findings.find((finding) => !finding.byOrder && !mayBePrevented(finding, interference));
      if (certain) throw new SqlError(certain.error);
      return [...unchecked, ...findings.map(warningOf)];
    },
  };
}

/** Rows that a key may update shortly before another deletes them. Their constraints hold in between too. */
function inPassing(ledger: Ledger, attachments: readonly Attachment[]): Batch[] {
  const updates = attachments.map(({ children }) => children).filter(({ operation }) => operation === "update");
  return narrowed(updates, (batch) => (row) => {
    const last = ledger.history(idOf(row)).at(-1)?.batch;
    return last?.operation === "delete" && levelOf(last) >= levelOf(batch);
  });
}

function byOrder({ statement, judge }: Check): Check {
  return {
    statement,
    judge(reply) {
      const finding = judge(reply);
      return finding && { ...finding, byOrder: true };
    },
  };
}

/** AFTER triggers run in the order of their names, among those that enforce the first level's foreign keys. */
function mayBePrevented({ phase }: Finding, { rules, triggers }: Interference): boolean {
  const comesFirst = (name: string): boolean => phase === AT_COMMIT || phase > 1 || (phase === 1 && name < "RI_D");
  return (
    rules.length > 0 || triggers.some(({ onlyStamps, before, name }) => !onlyStamps && (before || comesFirst(name)))
  );
}

/** The error's detail is left out, since an effect holds no row values. */
function warningOf({ error, byOrder }: Finding): Warning {
  return byOrder
    ? { code: "row_order", message: `depending on the order of the rows, the write may fail: ${error.message}` }
    : { code: "may_fail", message: `unless a trigger or rule prevents it, the write will fail: ${error.message}` };
}
