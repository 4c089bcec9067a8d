// A line that is refused still shows what its author takes the transaction to be.
import { nearest } from "../../catalog/nearest.ts";
import { splitStatements } from "../../sql/split.ts";
import type { Fields } from "../validate.ts";
import { isKnownCode } from "./messages.ts";

interface SqlControl {
  /** Its author expects a transaction to be open after it. */
  readonly opens: boolean;
  /** It would have undone or restricted the work of an open transaction. */
  readonly restrains: boolean;
}

const NONE: SqlControl = { opens: false, restrains: false };
const ONE_PLAIN_STATEMENT = /^\s*(?:select|with|insert|update|delete|merge)\b[^;]*(?:;\s*)?$/i;
const SETS_TRANSACTION = /^set\s+(?:(?:local|session)\s+)?(?:transaction|autocommit)\b/i;
const VERBS = ["begin", "start", "savepoint", "commit", "end", "rollback", "abort"].map((name) => ({
  name,
  text: name,
  is_near: true,
}));
const BEGINNING = /beg|start|open|trans|tx/i;
const BEGIN_FIELDS = ["permission", "read_only", "isolation"];

/** False only if the line's fields show that it is something else. */
export function looksLikeBegin({ code, id, session, ...fields }: Fields): boolean {
  if (typeof code !== "string" || code.trim() === "" || code === "begin") return true;
  if (typeof fields.sql === "string") return controlIn(fields.sql).opens;
  if (isKnownCode(code)) return code === "query";
  const names = Object.keys(fields);
  const hasItsFields = names.length > 0 && names.every((name) => BEGIN_FIELDS.includes(name));
  return hasItsFields || BEGINNING.test(code) || controlIn(code).opens;
}

/** By each statement's first word, since the text need not parse. A misspelt word counts. */
export function controlIn(sql: string): SqlControl {
  if (ONE_PLAIN_STATEMENT.test(sql)) return NONE;
  let { opens, restrains } = NONE;
  try {
    for (const piece of splitStatements(sql)) {
      const verb = SETS_TRANSACTION.test(piece.sql) ? "set" : verbOf(piece.sql);
      if (verb === undefined) continue;
      restrains ||= ["rollback", "abort", "set"].includes(verb);
      opens = ["begin", "start", "savepoint", "set"].includes(verb) || /\b(?:chain|to)\b/i.test(piece.sql);
    }
  } catch {
    // A psql meta-command, such as \set AUTOCOMMIT off, hides the rest.
    opens ||= /\b(?:begin|start|autocommit)\b/i.test(sql);
  }
  return { opens, restrains };
}

function verbOf(statement: string): string | undefined {
  const word = /^\w{3,20}/.exec(statement)?.[0];
  // COMMENT is two slips away from COMMIT.
  return word === undefined || /^comment$/i.test(word) ? undefined : nearest(word, VERBS)[0];
}
