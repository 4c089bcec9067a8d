// Rows are stored column by column, which takes half the space and half the time to write and parse.

import type { Proposal, StoredBatch, StoredChange, StoredStep } from "../../proposals/store/format.ts";
import type { Applied, AppliedRow } from "./apply/changes.ts";
import type { AnyBatch, Row } from "./batch.ts";
import type { Plan } from "./plan.ts";
import type { Cell } from "./sql-text.ts";

type Column = readonly Cell[];

/** A column whose cells are all alike holds only the first. */
function columnOf<R, V>(rows: readonly R[], read: (row: R) => V): V[] {
  const cells = rows.map(read);
  return cells.every((cell) => cell === cells[0]) ? cells.slice(0, 1) : cells;
}

const cellAt = <V>(column: readonly V[], at: number): V => column[column.length > 1 ? at : 0] as V;

function columnsOf<R>(rows: readonly R[], read: (row: R) => Column): Column[] {
  const first = rows[0] && read(rows[0]);
  return (first ?? []).map((_, at) => columnOf(rows, (row) => read(row)[at] ?? null));
}

const cellsAt = (columns: readonly Column[], at: number): Cell[] => columns.map((column) => cellAt(column, at));

export function storedStep({ server: _, batches, rehearsed, ...plan }: Plan): StoredStep {
  return { ...plan, batches: batches.map(storedBatch), rehearsed: rehearsed?.map(storedBatch) };
}

export function loadedPlan({ server, steps: [{ batches, rehearsed, ...step }] }: Proposal): Plan {
  return { ...step, server, batches: batches.map(loadedBatch), rehearsed: rehearsed?.map(loadedBatch) };
}

function storedBatch({ rows, ...batch }: AnyBatch): StoredBatch {
  return {
    ...batch,
    count: rows.length,
    rows: {
      leaf: columnOf(rows, (row) => row.leaf),
      ctid: columnOf(rows, (row) => row.ctid),
      version: columnOf(rows, (row) => row.version),
      into: columnOf(rows, (row) => row.into),
      before: columnsOf(rows, (row) => row.before),
      after: columnsOf(rows, (row) => row.after),
      skipped: columnOf(rows, (row) => row.skipped ?? 0),
    },
  };
}

function loadedBatch({ count, rows, ...batch }: StoredBatch): AnyBatch {
  const rowAt = (_: unknown, at: number): Row => ({
    leaf: cellAt(rows.leaf, at),
    ctid: cellAt(rows.ctid, at),
    version: cellAt(rows.version, at),
    into: cellAt(rows.into, at),
    before: cellsAt(rows.before, at),
    after: cellsAt(rows.after, at),
    skipped: cellAt(rows.skipped, at),
  });
  return { ...batch, rows: Array.from({ length: count }, rowAt) };
}

export function storedChange({ rows, ...change }: Applied): StoredChange {
  return {
    ...change,
    count: rows.length,
    rows: {
      leaf: columnOf(rows, (row) => row.leaf),
      before: columnsOf(rows, (row) => row.before),
      identity: columnsOf(rows, (row) => row.identity),
      digest: columnOf(rows, (row) => row.digest),
    },
  };
}

export function loadedChange({ count, rows, ...change }: StoredChange): Applied {
  const rowAt = (_: unknown, at: number): AppliedRow => ({
    leaf: cellAt(rows.leaf, at),
    before: cellsAt(rows.before, at),
    identity: cellsAt(rows.identity, at),
    digest: cellAt(rows.digest, at),
  });
  return { ...change, rows: Array.from({ length: count }, rowAt) };
}
