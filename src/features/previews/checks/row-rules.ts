// What a row must satisfy on its own: NOT NULL, CHECK, and the bounds of a partition.
import { rowsOf } from "../../../db/statement.ts";
import type { SqlErrorFields } from "../../../protocol/errors.ts";
import { type Batch, type Change, levelOf, newValue, type Row } from "../batch.ts";
import { type Member, memberOf, namesOf, overlaps } from "../catalog/table.ts";
import { groupedBy } from "../grouped.ts";
import { bound, ident, isNull } from "../sql-text.ts";
import { type Check, type Finding, knows, listed, newRows } from "./check.ts";

interface RowRule {
  /** True of a row that breaks it. */
  readonly broken: string;
  readonly columns: readonly string[];
  readonly error: SqlErrorFields;
}

/** The rules of `member` that these changes could break, in the order in which PostgreSQL tries them. */
export function rulesOf(member: Member, changes: readonly Change[]): RowRule[] {
  const where = { schema: member.schema, table: member.name };
  const notNull = member.notNull.map((column) => ({
    broken: isNull(ident(column)),
    columns: [column],
    validated: true,
    error: {
      sqlstate: "23502",
      message: `null value in column "${column}" of relation "${member.name}" violates not-null constraint`,
      ...where,
      column,
    },
  }));
  const checks = member.checks.map(({ name, expression, columns, validated }) => ({
    broken: `not (${expression})`,
    columns,
    validated,
    error: {
      sqlstate: "23514",
      message: `new row for relation "${member.name}" violates check constraint "${name}"`,
      ...where,
      constraint: name,
    },
  }));
  return [...notNull, ...checks].filter(({ columns, validated }) =>
    changes.every(
      (change) =>
        knows(change, columns) &&
        (!validated || overlaps(change.columns, [...columns, ...change.table.partitionColumns])),
    ),
  );
}

/** The number of the first rule that a row breaks, or null. */
export function brokenRule(rules: readonly RowRule[]): string {
  return `case when false then 0 ${rules.map(({ broken }, at) => `when ${broken} then ${at}`).join(" ")} end`;
}

function failingRow(batch: Batch, row: Row): string {
  const all = namesOf(batch.table.columns);
  const known = all.filter(
    (name) => batch.columns.includes(name) || (batch.kept.includes(name) && !batch.deferred.includes(name)),
  );
  const values = listed(known.map((name) => clipped(newValue(batch, name)(row))));
  return `Failing row contains ${known.length < all.length ? `(${known.join(", ")}) = ` : ""}(${values}).`;
}

const clipped = (cell: string | null): string | null =>
  cell && cell.length > 64 ? `${cell.slice(0, 64).toWellFormed()}...` : cell;

export function rowRuleChecks(batch: Batch): Check[] {
  return [...groupedBy(batch.rows, (row) => row.into)].flatMap(([oid, rows]): Check[] => {
    const member = oid === null ? undefined : memberOf(batch.table, oid);
    const mayBreak = ({ error: { column } }: RowRule): boolean =>
      column === undefined || rows.map(newValue(batch, column)).includes(null);
    const rules = member ? rulesOf(member, [batch]).filter(mayBreak) : [];
    const columns = [...new Set(rules.flatMap((rule) => rule.columns))];
    if (!member || columns.length === 0) return [];
    const statement = bound(
      (bindings) => `select afpsql_n as n, ${brokenRule(rules)} as rule
        from ${newRows(bindings, [{ ...batch, rows }], columns)} ${ident(member.name)} where ${brokenRule(rules)} is not null limit 1`,
    );
    const judge: Check["judge"] = (reply) => {
      const [found] = rowsOf<{ n: number; rule: number }>(reply);
      return found && finding(batch, rows[found.n - 1] as Row, (rules[found.rule] as RowRule).error);
    };
    return [{ statement, judge }];
  });
}

/** The first row that no partition takes. The read that derived the rows has already routed them. */
export function outOfBounds(batch: Batch): Finding | undefined {
  const { table, operation, rows } = batch;
  const row = operation !== "delete" && rows.find(({ into }) => into === null);
  if (!row || !knows(batch, table.partitionColumns)) return undefined;
  const message = table.partitioned
    ? `no partition of relation "${table.name}" found for row`
    : `new row for relation "${table.name}" violates partition constraint`;
  return finding(batch, row, { sqlstate: "23514", message, schema: table.schema, table: table.name });
}

function finding(batch: Batch, row: Row, error: SqlErrorFields): Finding {
  return {
    error: { ...error, detail: failingRow(batch, row) },
    phase: 2 * levelOf(batch),
    row: batch.rows.indexOf(row) + 1,
  };
}
