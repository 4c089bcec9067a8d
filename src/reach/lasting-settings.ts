// A read's rollback takes its settings with it, and later statements would run under the old tenant or role. So a read
// that may change one is kept, once it has passed the guard's checks. One that can't be kept fails if it did change any.
import { bindingRefusal } from "../db/binding/refusals.ts";
import type { Connection } from "../db/connection.ts";
import type { Session } from "../db/session.ts";
import { type Guard, type Reply, rowsOf, type Statement, type TransactionScope } from "../db/statement.ts";
import { namesChunk } from "../db/transaction-steps.ts";
import { Failure, SqlError } from "../protocol/errors.ts";
import { arrayText } from "../sql/quote.ts";
import { GUARDED_SETTINGS } from "../sql/settings.ts";
import type { GuardVerdict } from "./judge.ts";
import type { SettingMention } from "./mention-kinds.ts";

/** What comes after a read: more in the same session, or a `stateless` call that gets none of its settings. */
export type Sequel = "afterStatement" | "afterScript" | "stateless";

/** Only an idle connection can tell whether its proxy shares the backend. Nothing has run. */
export class AskBackend extends Failure {
  constructor() {
    super("state_changed", "it is not yet known whether a setting can last behind this proxy", {
      hint: "Send it again.",
    });
  }
}

/** Why a read can't be kept. */
const OBSTACLES = {
  stateless: {
    why: "each call through a server starts afresh",
    hint: "Send it and the statements that need it as one script.",
  },
  shared: {
    why: "behind a pooler a setting ends with its transaction",
    hint: "Send it and the statements that need it in one transaction, or as one script.",
  },
  // Behind a pooler, a script's settings are meant for the script. This is told only if the proxy proves to be no pooler.
  pooledScript: { why: "the proxy was taken for a pooler", hint: "Send it again." },
  unread: {
    why: "this read must be rolled back, as afpsql can't rule out other effects",
    hint: "Make the setting in a request of its own, with SET or select set_config('app.tenant', $1, true), or use a write permission. In a script, use SET LOCAL.",
  },
};

type Obstacle = keyof typeof OBSTACLES;

/** One round trip's statements, behind the checks of their verdicts. */
export interface ScreenedStatements {
  readonly checks: readonly Statement[];
  readonly statements: readonly Statement[];
  readonly verdicts: readonly GuardVerdict[];
  readonly isLast: boolean;
}

export const sendScreened = (
  tx: TransactionScope,
  { checks, statements, isLast }: ScreenedStatements,
): Promise<Reply[]> => tx[isLast ? "finish" : "send"]([...checks, ...statements]);

/** These decide only how fast a statement runs, so losing one is no reason to refuse a read. */
const TUNING =
  /^(enable_\w+|jit\w*|\w+_cost|work_mem|hash_mem_multiplier|max_parallel_workers_per_gather|\w+_collapse_limit|plan_cache_mode)$/;

/** A custom setting that is put back reads as '' where it was null. */
const VALUES = `select name, coalesce(pg_catalog.current_setting(name, true), '') as value
  from pg_catalog.unnest($1::pg_catalog.text[]) name`;

/** Follows the settings through one scope. */
export class LastingSettings {
  /** Decided by `settle`. */
  isKept = false;
  /** All that the scope's statements may have changed, of what would outlive it. */
  readonly #settings: SettingMention[] = [];
  #obstacle: Obstacle | undefined;
  readonly #before = new Map<string, string>();
  readonly #after = new Map<string, string>();

  constructor(
    readonly session: Session,
    readonly connection: Connection,
    readonly guard: Guard,
    readonly sequel: Sequel,
  ) {}

  /** As `sendScreened`, but leaves open a scope that may be kept. */
  async send(tx: TransactionScope, screened: ScreenedStatements): Promise<Reply[]> {
    const { statements, verdicts } = screened;
    const possible = verdicts.flatMap(({ changes }) => changes?.settings.filter(this.#outlives) ?? []);
    const hasSettings = this.#settings.length + possible.length > 0;
    // The check for writes is left out for the first two.
    const isUnread =
      this.guard.assignsXid ||
      statements.some(namesChunk) ||
      verdicts.some(({ changes }) => changes?.isKeepable === false);
    const obstacle =
      (hasSettings && (await this.#sessionObstacle())) || this.#obstacle || (isUnread ? "unread" : undefined);
    const replies =
      hasSettings && obstacle !== "pooledScript"
        ? await this.#compared(tx, screened, possible, obstacle)
        : await sendScreened(tx, screened);
    // Only now have the checks confirmed the verdicts.
    this.#obstacle = obstacle;
    this.#settings.push(...possible);
    return replies;
  }

  /** Sends the statements between two readings of their settings. */
  async #compared(
    tx: TransactionScope,
    { checks, statements, isLast }: ScreenedStatements,
    possible: readonly SettingMention[],
    obstacle: Obstacle | undefined,
  ): Promise<Reply[]> {
    if (obstacle && possible.some(({ name }) => name === undefined)) {
      // Nothing is refused on what was seen earlier, since it may have been mended.
      await tx.finish(checks);
      throw wouldBeLost(obstacle);
    }
    const names = [
      ...new Set([...GUARDED_SETTINGS.keys(), ...this.#bound, ...possible.flatMap(({ name }) => name ?? [])]),
    ];
    const probe = (onValue: (name: string, value: string) => void): Statement[] =>
      possible.length > 0 ? [valuesOf(names, onValue)] : [];
    const before = probe((name, value) => this.#before.has(name) || this.#before.set(name, value));
    const after = probe((name, value) => this.#after.set(name, value));
    // Stopping a read at its cap would roll it back.
    const whole = statements.map((each) => (each.rows ? { ...each, rows: { ...each.rows, mayStop: false } } : each));
    const all = [...checks, ...before, ...whole, ...after];
    try {
      const replies: Reply[] = await (isLast && obstacle ? tx.finish(all) : tx.send(all));
      return replies.toSpliced(checks.length, before.length).slice(0, checks.length + statements.length);
    } catch (error) {
      if (!(error instanceof SqlError) || error.index === undefined || error.index < checks.length) throw error;
      const last = checks.length + statements.length - 1;
      throw new SqlError(error.fields, Math.min(Math.max(error.index - before.length, checks.length), last));
    }
  }

  /** Follows the scope's last statement. Throws if a setting would be lost. */
  settle(): void {
    if (this.#settings.length === 0 || this.#obstacle === "pooledScript") return;
    const changed = [...this.#after].flatMap(([name, value]) => (value === this.#before.get(name) ? [] : name));
    const guarded = changed.find(
      (name) => GUARDED_SETTINGS.has(name) && GUARDED_SETTINGS.get(name) !== this.#after.get(name),
    );
    if (guarded)
      throw new Failure("write_refused", `refused under a read permission: the statement changed ${guarded}`);
    const { binding } = this.session.target;
    const drifted = changed.find((name) => this.#bound.includes(name));
    if (binding && drifted) throw bindingRefusal(binding, { kind: "drift", name: drifted });
    if (this.#obstacle) {
      const lost = this.#settings.find(
        ({ name }) => name === undefined || (changed.includes(name) && !TUNING.test(name)),
      );
      if (lost) throw wouldBeLost(this.#obstacle, lost.name);
      return;
    }
    this.isKept = true;
    // A setting can change what a prepared read would mean.
    this.connection.shortcuts?.unprepareReads();
    const isShared = this.connection.backend.isKnownShared;
    this.session.holdsState ||= !isShared && this.#settings.some(({ isLocal }) => !isLocal);
  }

  /** Follows the scope, when the connection is idle and can tell what its proxy is. */
  async confirm(): Promise<void> {
    if (this.#obstacle === "pooledScript" && !(await this.connection.backend.isShared(this.guard.signal)))
      throw wouldBeLost(this.#obstacle);
  }

  /** What a profile fixes. Its own check after a trusted function covers only a named role and custom settings. */
  get #bound(): string[] {
    const { binding } = this.session.target;
    return binding ? ["role", "session_authorization", ...Object.keys(binding.settings)] : [];
  }

  readonly #outlives = ({ isLocal }: SettingMention): boolean => !isLocal || this.session.transaction !== undefined;

  /** Outside an explicit transaction, a setting lasts only on a backend that stays ours. */
  async #sessionObstacle(): Promise<Obstacle | undefined> {
    const { backend } = this.connection;
    if (this.sequel === "stateless") return "stateless";
    if (this.session.transaction || !(await backend.isShared(this.guard.signal))) return undefined;
    if (this.sequel === "afterScript") return "pooledScript";
    if (backend.isKnownShared) return "shared";
    throw new AskBackend();
  }
}

function wouldBeLost(obstacle: Obstacle, name?: string): Failure {
  const { why, hint } = OBSTACLES[obstacle];
  const what = name === undefined ? "a setting that the statement may change" : `the new value of ${name}`;
  return new Failure("invalid_request", `later statements would not see ${what}: ${why}`, { hint });
}

function valuesOf(names: readonly string[], onValue: (name: string, value: string) => void): Statement {
  return {
    sql: VALUES,
    params: [arrayText(names)],
    unscreened: true,
    silent: true,
    onDone: (reply) => {
      for (const { name, value } of rowsOf<{ name: string; value: string }>(reply)) onValue(name, value);
    },
  };
}
