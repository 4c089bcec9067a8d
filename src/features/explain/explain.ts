import type { Node } from "libpg-query";
import type { Context } from "../../core/context.ts";
import type { SqlInputs } from "../../core/inputs.ts";
import { oneStatement } from "../../core/sql-inputs.ts";
import { type Available, isUnavailable } from "../../db/optional-parts.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ResultFrame } from "../../protocol/frames.ts";
import { advice, anyOf, flag } from "../../protocol/hint.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import type { SqlInput } from "../../protocol/sql-source.ts";
import { classify, parseOne } from "../../sql/classify.ts";
import { tokensOf } from "../../sql/lexer.ts";
import { loadParser } from "../../sql/parser.ts";
import { EXPLAIN, EXPLAIN_ANALYZE, hasPlan, shifted } from "../dry-run/explainable.ts";
import { checkAccess } from "../query/admission.ts";
import { genericPlan } from "../query/generic-plan/plan.ts";
import { runStatement } from "../query/statement.ts";
import type { PlanFrame } from "./frames.ts";
import { measuredFindings } from "./measured.ts";
import { type ExplainOutput, stepsOf } from "./nodes.ts";
import { isSuspectScan, scanFindings } from "./scans.ts";
import { type PlanTable, readTables, tablesByName } from "./tables.ts";
import { compactTree, type Explained } from "./tree.ts";

const MAX_FINDINGS = 20;
const TOO_LARGE = "The plan is too large to show whole; the findings cover all of it. Explain a part of the query.";

export const runExplain = (inputs: SqlInputs, context: Context): Promise<PlanFrame> =>
  planOf(oneStatement(inputs), false, context);

/** Runs the statement, as a query would: a write needs the write permission, and is kept. */
export const runExplainAnalyze = (inputs: SqlInputs, context: Context): Promise<PlanFrame> =>
  planOf(oneStatement(inputs), true, context);

async function planOf({ sql, params }: SqlInput, analyze: boolean, context: Context): Promise<PlanFrame> {
  const isGeneric = !analyze && !params?.length && tokensOf(sql).some(({ kind }) => kind === "parameter");
  const statement = await parseOne(sql);
  if (!hasPlan(statement)) {
    throw new Failure("unsupported_statement", "this kind of statement has no plan", {
      hint: advice`Give a query or a row write, without EXPLAIN. Try DDL with ${anyOf(flag("dry_run"), flag("rehearse"))}.`,
    });
  }
  const prefix = analyze ? EXPLAIN_ANALYZE : EXPLAIN;
  const traits = await classify(prefix + sql);
  checkAccess(traits, context);
  // The findings need the whole plan, however small the reply must be.
  const options = { ...context.options, stream_rows: false, inline_max_rows: 1, inline_max_bytes: Infinity };
  const guard = analyze ? context.guard : { ...context.guard, access: "read" as const };
  const terms = { ...context, options, guard };
  const running = isGeneric
    ? genericPlan(sql, "format json", true, terms)
    : runStatement({ sql: prefix + sql, params }, analyze ? traits : { assignsXid: true }, terms).catch((error) => {
        throw shifted(error, -prefix.length);
      });
  const frame = (await running) as ResultFrame;

  const [row] = JSON.parse(frame.rows.toString()) as [Record<string, unknown[]>];
  // A rule can turn a statement into none, or into several, of which the first is judged.
  const plan = Object.values(row)[0]?.[0] as ExplainOutput | undefined;
  const found = plan?.Plan ? await findingsOf(plan, statement, context) : { findings: [] };
  if (!context.options.brief) return { ...capped(frame, context), ...found };
  return { code: "result", ...found, ...asTree(frame, (Object.values(row)[0] ?? []) as Explained, context) };
}

async function findingsOf(
  plan: ExplainOutput,
  statement: Node,
  context: Context,
): Promise<Pick<PlanFrame, "findings" | "left_out">> {
  const steps = stepsOf(plan);
  const scanned = steps.filter(isSuspectScan).map(({ node }) => node["Relation Name"] as string);
  const { value: tables, leftOut } = await tablesNamed(scanned, statement, context);
  const findings = [...scanFindings(steps, tables, await loadParser()), ...measuredFindings(plan, steps)];
  return { findings: findings.slice(0, MAX_FINDINGS), left_out: leftOut };
}

async function tablesNamed(
  names: readonly string[],
  statement: Node,
  context: Context,
): Promise<Available<Map<string, PlanTable>>> {
  if (names.length === 0) return { value: new Map() };
  try {
    const { value, leftOut } = await readTables(names, context);
    return { value: tablesByName(value[0], statement), leftOut };
  } catch (error) {
    // The statement may have committed a write by now, so its reply must not turn into an error.
    if (!isUnavailable(error)) return { value: new Map() };
    return { value: new Map(), leftOut: [{ part: "tables", sqlstate: error.fields.sqlstate, reason: error.message }] };
  }
}

/** A row for each node, as many as fit. */
function asTree({ notices }: ResultFrame, explained: Explained, { options }: Context): Omit<ResultFrame, "code"> {
  const lines = compactTree(explained).map((line) =>
    JSON.stringify(options.rows === "arrays" ? [line] : { plan: line }),
  );
  let room = options.inline_max_bytes;
  const rows = lines.filter((line) => {
    room -= Buffer.byteLength(line) + 1;
    return room >= 0;
  });
  const cut =
    rows.length < lines.length &&
    ({ truncated: true, truncated_at_bytes: options.inline_max_bytes, hint: TOO_LARGE } as const);
  const columns = [{ name: "plan", type: "text" }];
  return {
    ...cut,
    command_tag: `ROWS ${rows.length}`,
    columns,
    rows: new RawJson(`[${rows}]`),
    row_count: rows.length,
    notices,
  };
}

function capped(frame: ResultFrame, { options }: Context): ResultFrame {
  const limit = options.inline_max_bytes;
  if ((frame.trace?.payload_bytes ?? 0) <= limit) return frame;
  const empty = {
    command_tag: "ROWS 0",
    rows: new RawJson("[]"),
    row_count: 0,
    trace: { row_count: 0, payload_bytes: 0 },
  };
  return { ...frame, ...empty, truncated: true, truncated_at_bytes: limit, hint: TOO_LARGE };
}
