// What a row must satisfy on its own: NOT NULL, CHECK, and the bounds of a partition.
import { rowsOf } from "../../../../db/statement.ts";
import type { SqlErrorFields } from "../../../../protocol/errors.ts";
import { ident } from "../../../../sql/quote.ts";
import { type Change, type DeltaRow, levelOf, newValue, type TableDelta } from "../../changes/delta.ts";
import { groupedBy } from "../../grouped.ts";
import { bound, isNull } from "../../queries/sql-text.ts";
import { columnNames, type MemberTable, memberOf, overlaps } from "../../tables/table.ts";
import { type ConstraintCheck, knows, listed, newRows, type Violation } from "./check.ts";

interface RowRule {
  /** True of a row that breaks it. */
  readonly broken: string;
  readonly columns: readonly string[];
  readonly error: SqlErrorFields;
}

/** The rules of `member` that these changes could break, in the order in which PostgreSQL tries them. */
export function rulesOf(member: MemberTable, changes: readonly Change[]): RowRule[] {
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

function failingRow(delta: TableDelta, row: DeltaRow): string {
  const all = columnNames(delta.table.columns);
  const known = all.filter(
    (name) => delta.columns.includes(name) || (delta.kept.includes(name) && !delta.deferred.includes(name)),
  );
  const values = listed(known.map((name) => clipped(newValue(delta, name)(row))));
  return `Failing row contains ${known.length < all.length ? `(${known.join(", ")}) = ` : ""}(${values}).`;
}

const clipped = (cell: string | null): string | null =>
  cell && cell.length > 64 ? `${cell.slice(0, 64).toWellFormed()}...` : cell;

export function rowRuleChecks(delta: TableDelta): ConstraintCheck[] {
  return [...groupedBy(delta.rows, (row) => row.into)].flatMap(([oid, rows]): ConstraintCheck[] => {
    const member = oid === null ? undefined : memberOf(delta.table, oid);
    const mayBreak = ({ error: { column } }: RowRule): boolean =>
      column === undefined || rows.map(newValue(delta, column)).includes(null);
    const rules = member ? rulesOf(member, [delta]).filter(mayBreak) : [];
    const columns = [...new Set(rules.flatMap((rule) => rule.columns))];
    if (!member || columns.length === 0) return [];
    const statement = bound(
      (bindings) => `select afpsql_n as n, ${brokenRule(rules)} as rule
        from ${newRows(bindings, [{ ...delta, rows }], columns)} ${ident(member.name)} where ${brokenRule(rules)} is not null limit 1`,
    );
    const judge: ConstraintCheck["judge"] = (reply) => {
      const [found] = rowsOf<{ n: number; rule: number }>(reply);
      return found && violation(delta, rows[found.n - 1] as DeltaRow, (rules[found.rule] as RowRule).error);
    };
    return [{ statement, judge }];
  });
}

/** The first row that no partition takes. The read that derived the rows has already routed them. */
export function outOfBounds(delta: TableDelta): Violation | undefined {
  const { table, operation, rows } = delta;
  const row = operation !== "delete" && rows.find(({ into }) => into === null);
  if (!row || !knows(delta, table.partitionColumns)) return undefined;
  const message = table.partitioned
    ? `no partition of relation "${table.name}" found for row`
    : `new row for relation "${table.name}" violates partition constraint`;
  return violation(delta, row, { sqlstate: "23514", message, schema: table.schema, table: table.name });
}

function violation(delta: TableDelta, row: DeltaRow, error: SqlErrorFields): Violation {
  return {
    error: { ...error, detail: failingRow(delta, row) },
    phase: 2 * levelOf(delta),
    row: delta.rows.indexOf(row) + 1,
  };
}
