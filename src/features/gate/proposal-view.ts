// A pending proposal as a person reads it. All of its text is the agent's or the data's, and none is trusted.

import { reachLines, rowCount } from "../../output/diff.ts";
import { palette, printable } from "../../output/terminal.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import { labelled, PAGE_ROWS, renderChange, renderPage, type Screen } from "../../proposals/review/render.ts";
import { describeAddress } from "../../proposals/target.ts";
import type { Detail, DetailRow } from "../../protocol/effect.ts";
import type { DdlEffect, Pending } from "./replies.ts";

/** `detail` holds all of the proposal's rows that are stored. */
export function renderProposal(pending: Pending, target: WriteTarget, detail: Detail, screen: Screen): string {
  const { effect, settings } = pending;
  const paint = palette(screen.colour);
  const field = (label: string, text?: string): string[] => labelled(label, text, screen);
  return [
    paint.bold(`Proposal ${pending.proposal}, made ${pending.proposed_at.slice(0, 19).replace("T", " ")}`),
    ...field("Database", describeAddress(target)),
    ...field("Profile", target.profile),
    ...field("Environment", target.environment),
    ...field("Agent", pending.description ? `${pending.agent}: ${pending.description}` : pending.agent),
    ...field("Intent", pending.intent),
    ...field("SQL", pending.sql),
    ...(pending.params ?? []).flatMap((value, index) => field(`$${index + 1}`, JSON.stringify(value))),
    ...field(
      "Settings",
      ["search_path", "TimeZone", "DateStyle"].map((name) => `${name} ${settings[name]}`).join("; "),
    ),
    ...field("Held", pending.held_by ? `${pending.held_because} (${pending.held_by})` : pending.held_because),
    "",
    effect.kind === "postgres.ddl"
      ? renderDdl(effect, detail.rows, screen.colour)
      : renderChange(effect, detail.rows, screen.colour),
    ...(detail.truncated ? [paint.yellow(`Only these ${rowCount(detail.rows.length)} were stored.\n`)] : []),
  ].join("\n");
}

/** Stands by the question, in view however far the rest has scrolled. */
export function summaryOf({ proposal, effect }: Pending): string {
  const total = (counts: readonly { row_count: number }[]): number =>
    counts.reduce((sum, { row_count }) => sum + row_count, 0);
  const what =
    effect.kind === "postgres.ddl"
      ? `${effect.command}${effect.rewritten?.length ? `, rewriting ${rowCount(total(effect.rewritten))}` : ""}`
      : `${effect.operation.toUpperCase()} ${effect.table}, ${rowCount(effect.row_count)}`;
  const beyond = total(effect.cascades);
  return printable(`Proposal ${proposal}: ${what}${beyond > 0 ? `, and ${rowCount(beyond)} besides` : ""}`);
}

function renderDdl(effect: DdlEffect, rows: readonly DetailRow[], colour: boolean): string {
  const { command, created, dropped, rewritten = [], cascades } = effect;
  const paint = palette(colour);
  return [
    paint.bold(command),
    ...dropped.map((name) => paint.red(`- ${printable(name)}`)),
    ...created.map((name) => paint.green(`+ ${printable(name)}`)),
    ...rewritten.map(({ table, row_count }) => paint.yellow(printable(`~ rewrites ${table}: ${rowCount(row_count)}`))),
    ...reachLines({ cascades, warnings: [] }, paint),
    rows.length > 0 ? renderPage(rows, 0, PAGE_ROWS, colour) : "",
  ].join("\n");
}
