// Which settings a statement may change, and whether it can be kept for their sake.
import { runsText } from "../sql/builtins.ts";
import { isListed, SQL_BUILDERS } from "../sql/extensions.ts";
import type { SettingMention } from "./mention-kinds.ts";
import { objectionTo } from "./objections.ts";
import type { Reach } from "./reach.ts";
import type { Routine } from "./rows.ts";

export interface SettingChanges {
  readonly settings: readonly SettingMention[];
  /** All that it runs has been read, and a commit would keep nothing of that but settings. */
  readonly isKeepable: boolean;
}

/** Each request sets its own timeouts, so no later one misses these. */
const matters = ({ name }: SettingMention): boolean => name !== "statement_timeout" && name !== "lock_timeout";

/** `own` are those that the statement changes by being a SET or a RESET. */
export function settingChangesIn(reach: Reach, own: readonly SettingMention[]): SettingChanges {
  const routines = reach.functions.flatMap(({ stage, routine }) => (stage === "run" ? routine : []));
  const settings = [
    ...own,
    ...reach.settings.filter(({ stage }) => stage === "run"),
    ...routines.flatMap(compiledSettings),
  ];
  const runsUnread =
    reach.runsUnreadSql ||
    reach.calls.some(({ name, literals }) => runsText(name, literals.length)) ||
    routines.some((routine) => !READ_OR_COMPILED.test(routine.language) || isListed(SQL_BUILDERS, routine));
  // A cursor WITH HOLD runs at the commit. In PL/pgSQL, DECLARE only begins a block.
  const actsAtCommit = reach.commands.some(
    ({ word, from }) => /^(un)?listen$/.test(word) || (word === "declare" && from?.routine?.language !== "plpgsql"),
  );
  return {
    settings: settings.filter(matters),
    isKeepable: !runsUnread && !actsAtCommit && !objectionTo(reach, () => false),
  };
}

const READ_OR_COMPILED = /^(sql|plpgsql|c|internal)$/;

function compiledSettings({ name, extension, aliasOf }: Routine): SettingMention[] {
  if (aliasOf === "set_config") return [{}];
  return extension === "pg_trgm" && name === "set_limit" ? [{ name: "pg_trgm.similarity_threshold" }] : [];
}
