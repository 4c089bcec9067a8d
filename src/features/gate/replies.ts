import type { Detail, Effect, RowValues } from "../../protocol/effect.ts";
import { Failure, INSUFFICIENT_PRIVILEGE, SqlError } from "../../protocol/errors.ts";
import { advice, commandLine, type Hint, sentences } from "../../protocol/hint.ts";
import { numbersAsStrings, parseJson } from "../../protocol/json.ts";
import type { RowStyle } from "../../protocol/options.ts";
import type { Judgement } from "./frames.ts";

/** A reply before it is given its type. */
type Reply = Readonly<Record<string, unknown>>;

/** Who may call a function, by the name of the check that stops anyone else. */
export type Audience = "registered" | "approver" | "administrator";

const quotedCommand = (words: string): Hint => advice`\`${commandLine(words)}\``;

const REVOKE_OR_TRUST = advice`Revoke each from the login, its roles and PUBLIC, or let agents use it with ${quotedCommand("gate trust OBJECT")}.`;

const HINTS: Readonly<Record<string, Hint>> = {
  installed: advice`Run ${quotedCommand("gate install --permission write")} as the database's owner.`,
  outdated: advice`Run ${quotedCommand("gate install --permission write")} as the gate's owner. It keeps agents, proposals and the record.`,
  registered: advice`Connect with a login that ${quotedCommand("gate register-agent")} has registered.`,
  approver: sentences(
    "Connect with an approver's login.",
    advice`The gate's owner names one with ${quotedCommand("gate add-approver ROLE")}.`,
  ),
  grants: REVOKE_OR_TRUST,
  security_definer: REVOKE_OR_TRUST,
  foreign_server: REVOKE_OR_TRUST,
  administrator: "Connect as the role that owns the gate. It needs CREATEROLE.",
  approval: sentences(
    "A person decides with `afpsql gate review`.",
    advice`${quotedCommand("gate commit PROPOSAL --wait")} waits for that.`,
  ),
};

/** A JSON array is sent as JSON unless the login can learn that its parameter is an array. */
const ARRAY_HINT = 'Write the array as a string, "{1,2}", or grant the login USAGE on the table\'s schema.';

/** The keys that hold users' data, whose numbers must keep every digit. */
const EXACT = ["rows", "detail"];
/** jsonb sorts keys by length. These are what a reader looks for first. */
const LEADING = ["proposal", "ok", "outcome", "check", "reason", "agent"];

export function parseReply(text: string, numbers: RowStyle["numbers"]): Reply | Reply[] {
  const plain: Reply | Reply[] = JSON.parse(text);
  const replies: Reply[] = [plain].flat();
  const hasData = replies.some((reply) => EXACT.some((key) => reply[key]));
  const exact = hasData ? ([parseJson(text)].flat() as Reply[]) : replies;

  const merged = replies.map((reply, index) => {
    const keys = [...LEADING.filter((key) => key in reply), ...Object.keys(reply)];
    const members = keys.map((key) => [key, (EXACT.includes(key) ? exact[index] : reply)?.[key]]);
    return styled(Object.fromEntries(members), numbers);
  });
  return Array.isArray(plain) ? merged : (merged[0] as Reply);
}

/** A reply with its int8 and numeric values in the given style, and without the keys that say where those are. */
export function styled<Answer extends object>(full: Answer, numbers: RowStyle["numbers"]): Answer {
  const { wide_columns, wide_detail, ...reply } = full as Record<string, unknown>;
  if (numbers === "exact") return reply as Answer;
  const { rows, detail, effect } = reply as { rows?: RowValues[]; detail?: Detail; effect: Effect };
  if (rows) reply.rows = rows.map((row) => quotedIn(row, wide_columns as string[]));
  if (detail) {
    const changes = detail.rows.map((row) => {
      const wide = (wide_detail as Record<string, string[] | null>)[row.table ?? effect.table] ?? [];
      const { key, before, after } = row;
      return { ...row, key: quotedIn(key, wide), before: quotedIn(before, wide), after: quotedIn(after, wide) };
    });
    reply.detail = { ...detail, rows: changes };
  }
  return reply as Answer;
}

function quotedIn(row: RowValues | null, columns: readonly string[]): RowValues | null {
  if (!row) return row;
  return Object.fromEntries(
    Object.entries(row).map(([column, value]) => [column, columns.includes(column) ? numbersAsStrings(value) : value]),
  );
}

function refusal(check: string, reason: string, fields: object = {}): Failure {
  const hint = reason.startsWith('malformed array literal: "[') ? ARRAY_HINT : HINTS[check];
  return new Failure("gate_refused", reason, { check, hint, ...fields });
}

/** Throws a reply that says no, with all that it holds. */
export function accepted<Answer extends Judgement>(reply: Answer): Answer {
  if (reply.outcome !== "refused" && reply.outcome !== "aborted") return reply;
  throw refusal(String(reply.check), String(reply.reason), reply);
}

const UNDEFINED_FUNCTION = "42883";
const MISSING = ["3F000", "42P01", UNDEFINED_FUNCTION];

/** The server's errors that mean "the gate says no", as `gate_refused`. */
export function asRefusal(error: unknown, audience: Audience): unknown {
  if (!(error instanceof SqlError)) return error;
  const { sqlstate, message, constraint, context } = error.fields;
  if (sqlstate === "AG000") return refusal(String(constraint), message);
  if (sqlstate === INSUFFICIENT_PRIVILEGE) return refusal(audience, message);
  // With a context, what is missing was named inside a function, by an assertion for one.
  if (!MISSING.includes(sqlstate) || context) return error;
  // The schema is there, without check_version.
  if (sqlstate === UNDEFINED_FUNCTION) return refusal("outdated", "the gate here is older than this afpsql");
  return refusal("installed", "the gate is not installed in this database");
}
