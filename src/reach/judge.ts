import type { Statement, TransactionScope } from "../db/statement.ts";
import { type Token, tokensOf } from "../sql/lexer.ts";
import { withoutIntegers } from "../sql/template.ts";
import { KeySet, SeenCatalog } from "./catalog.ts";
import type { MentionedName } from "./mention-kinds.ts";
import { mentionsIn } from "./mentions.ts";
import { isKnownHarmless, type Objection, objectionTo, trusting } from "./objections.ts";
import type { Reach, Stage } from "./reach.ts";
import type { Routine } from "./rows.ts";
import { type SettingChanges, settingChangesIn } from "./setting-changes.ts";
import { settingsAt } from "./setting-tokens.ts";
import { waitFor } from "./statements.ts";
import { reachOf } from "./walk.ts";
import { watchableChecks } from "./watchable.ts";

/** It holds only if the catalog is as it was seen, which `checksOf` has the server confirm. */
export interface GuardVerdict {
  readonly reach: Reach;
  /** The relations that the statement itself names. */
  readonly named: readonly MentionedName[];
  /** It has a string, or names a type or a collation. The server fixes what those mean when it parses a statement. */
  readonly hasConstants: boolean;
  readonly objection?: Objection;
  /** Another rule than the read guard's may object. */
  readonly isSuspect: boolean;
  /** It may seed random(), or define a custom setting, which then reads as '' where it was null. */
  readonly outlastsRollback: boolean;
  /** Present if it was asked for. */
  readonly changes?: SettingChanges;
}

const MAX_REMEMBERED = 500;
const MAX_REMEMBERED_LENGTH = 8192;

/** Judges a session's statements by what it has seen of the catalog. */
export class Judge {
  readonly #catalog = new SeenCatalog();
  readonly #isTrusted: (routine: Routine) => boolean;
  /** For recent statements, until the catalog is next read. */
  readonly #verdicts = new Map<string, GuardVerdict>();
  readonly #checks = new WeakMap<GuardVerdict, Statement[]>();

  /** `isSuspect` says whether another rule than the read guard's may object, so that the search must be thorough. */
  constructor(
    trustedFunctions: readonly string[],
    readonly isSuspect?: (reach: Reach) => boolean,
  ) {
    this.#isTrusted = trusting(trustedFunctions);
  }

  verdictOn(statement: Statement, hasSnapshot: boolean, wantsChanges = false): GuardVerdict {
    const sql = textOf(statement);
    if (sql.length > MAX_REMEMBERED_LENGTH) return this.#judge(statement, hasSnapshot, wantsChanges);
    const id = `${hasSnapshot} ${wantsChanges} ${statement.describeOnly} ${withoutIntegers(sql)}`;
    const verdict = this.#verdicts.get(id) ?? this.#judge(statement, hasSnapshot, wantsChanges);
    if (this.#verdicts.size >= MAX_REMEMBERED) this.#verdicts.clear();
    this.#verdicts.set(id, verdict);
    return verdict;
  }

  /** Reads the catalog anew, in one round trip for each level of nesting. */
  async look(tx: TransactionScope, statements: readonly Statement[], wantsChanges = false): Promise<GuardVerdict[]> {
    this.#verdicts.clear();
    for (const fresh = new KeySet(); ; ) {
      const needed = new KeySet();
      const verdicts = statements.map((statement) => this.#judge(statement, true, wantsChanges, needed));
      const unread = new KeySet().addAll(needed, fresh);
      if (unread.size === 0) return verdicts;
      await this.#catalog.read(tx, unread, fresh);
    }
  }

  /** What to send ahead of the statements. One that names nothing needs nothing. */
  checksOf(verdicts: readonly GuardVerdict[]): Statement[] {
    const resting = verdicts.filter(({ reach }) => reach.keys.size > 0);
    const [first] = resting;
    if (!first) return [];
    if (resting.length > 1) return this.#check(resting);
    const checks = this.#checks.get(first) ?? this.#check(resting);
    this.#checks.set(first, checks);
    return checks;
  }

  #check(verdicts: readonly GuardVerdict[]): Statement[] {
    const keys = new KeySet();
    for (const { reach } of verdicts) keys.addAll(reach.keys);
    const relations = new Set(verdicts.flatMap(({ reach }) => reach.relations.map(({ oid }) => oid)));
    const [first] = verdicts;
    const checks =
      verdicts.length === 1 && first ? watchableChecks(this.#catalog, keys, first) : [this.#catalog.check(keys)];
    return [...(relations.size > 0 ? [waitFor(relations)] : []), ...checks];
  }

  #judge(statement: Statement, hasSnapshot: boolean, wantsChanges: boolean, needed?: KeySet): GuardVerdict {
    const tokens = tokensOf(textOf(statement));
    const command = tokens.find(({ kind }) => kind === "word")?.text;
    const mentions =
      command === undefined || INERT.test(command)
        ? []
        : mentionsIn(command === "copy" ? queryOfCopy(tokens) : tokens, "sql");
    const stage = statement.describeOnly ? "parse" : stageOf(command, tokens);
    const stopsAt = (routine: Routine): boolean => this.#isTrusted(routine) || isKnownHarmless(routine);
    const named = mentions.flatMap(({ relations }) => relations);
    const hasConstants =
      tokens.some(({ kind, text }) => kind === "string" || text === "collate") ||
      mentions.some(({ types }) => types.length > 0);
    const verdictOf = (isThorough: boolean): GuardVerdict => {
      const search = { catalog: this.#catalog, stopsAt, hasSnapshot, isThorough };
      const reach = reachOf(mentions, stage, search);
      let changes: SettingChanges | undefined;
      if (wantsChanges && stage === "run") {
        // A trusted function may do anything, but what it sets must not be lost either.
        const isCut = reach.functions.some(({ routine }) => this.#isTrusted(routine));
        const whole = isCut ? reachOf(mentions, stage, { ...search, stopsAt: isKnownHarmless }) : reach;
        if (isCut) reach.keys.addAll(whole.keys);
        changes = settingChangesIn(whole, command === "set" || command === "reset" ? settingsAt(tokens, 0) : []);
      }
      needed?.addAll(reach.keys);
      const outlastsRollback =
        reach.calls.some(({ name }) => name === "set_config" || name === "setseed") ||
        reach.commands.some(({ word }) => word === "set" || word === "reset") ||
        reach.functions.some(({ routine }) => routine.setsCustom || (routine.isVolatile && this.#isTrusted(routine)));
      const isSuspect = this.isSuspect?.(reach) === true;
      return {
        reach,
        named,
        hasConstants,
        objection: objectionTo(reach, this.#isTrusted),
        isSuspect,
        outlastsRollback,
        changes,
      };
    };
    // Nearly always, nothing is amiss even if every cast, operator and domain is taken to run.
    const verdict = verdictOf(false);
    return verdict.objection || verdict.isSuspect ? verdictOf(true) : verdict;
  }
}

const textOf = ({ sql, own, unscreened, screenedAs }: Statement): string =>
  screenedAs ?? (own || unscreened ? "" : sql);

/** These hold no expression, or a read-only transaction refuses them before it looks at one. */
const INERT = /^(set|reset|show|deallocate|close|alter|drop|comment|grant|revoke|truncate)$/;
const MAKES_EXPLAIN_RUN = /^(analy[sz]e|execute)$/;

/** A COPY of a table reaches what `TABLE name` does. The options after a query hold no expression. */
function queryOfCopy(tokens: readonly Token[]): readonly Token[] {
  const is = (at: number, kind: Token["kind"], text: string): boolean =>
    tokens[at]?.kind === kind && tokens[at].text === text;
  let start = tokens.findIndex(({ kind }) => kind === "word") + 1;
  if (is(start, "punctuation", "(")) return tokens.slice(start);
  if (is(start, "word", "binary")) start++;
  let end = start + 1;
  while (is(end, "punctuation", ".")) end += 2;
  return [{ kind: "word", text: "table" }, ...tokens.slice(start, end)];
}

function stageOf(command: string | undefined, tokens: readonly Token[]): Stage {
  if (command === "create") return "parse";
  return command === "explain" && !tokens.some(({ text }) => MAKES_EXPLAIN_RUN.test(text)) ? "plan" : "run";
}
