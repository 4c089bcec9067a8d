import { isDeepStrictEqual } from "node:util";
import { loadActions } from "../../actions/load.ts";
import type { SessionFlags } from "../../connect/destination.ts";
import { flagsOfEnvironment } from "../../connect/layers.ts";
import type { Host } from "../../core/host.ts";
import type { Origin } from "../../core/request.ts";
import { checkRulesOf } from "../../core/rules-at-start.ts";
import { SessionQueue } from "../../core/session-queue.ts";
import { isLogCategory, type Log } from "../../output/log.ts";
import { type ConnectionFlags, patched, redacted } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import type { ControlFrame } from "../../protocol/frames.ts";
import { FOR_PIPE } from "../../protocol/hint.ts";
import { MAX_SESSIONS } from "../../protocol/limits.ts";
import { DEFAULT_OPTIONS, type Options, overlay } from "../../protocol/options.ts";
import { allRules, RULE_FLAGS } from "../../protocol/privacy-rules.ts";
import type { ConfigPatch } from "./messages.ts";

/** What the pipe starts from: the command line's flags. */
export interface PipeHost extends Host {
  readonly log: Log;
  readonly connection: ConnectionFlags;
  readonly defaults: Partial<Options>;
}

/** The pipe's sessions and defaults, as `config` requests leave them. */
export class Configuration {
  readonly origin: Origin;
  defaultSession = "default";
  /** Replaced, never changed, so that a queued request keeps those of its arrival. */
  defaults: Partial<Options>;
  /** Whether the pipe was started with actions only. */
  isActionsOnly = false;
  readonly #sessions = new Map<string, { readonly flags: ConnectionFlags; readonly queue: SessionQueue }>();

  constructor(readonly host: PipeHost) {
    this.origin = {
      ...host.origin,
      caller: { ...host.origin.caller, frontEnd: "pipe", spelling: FOR_PIPE, terminal: undefined },
    };
    this.defaults = host.defaults;
    this.#define(this.defaultSession, host.connection);
  }

  get queues(): SessionQueue[] {
    return [...this.#sessions.values()].map((session) => session.queue);
  }

  /** Throws if the file of actions is at fault. Any other fault of the connection is the answer to each request. */
  async checkActions(): Promise<void> {
    const { actions, profile } = { ...flagsOfEnvironment(this.origin.caller.env), ...this.host.connection };
    if (actions === undefined && profile === undefined) return;
    const terms = await this.queue(this.defaultSession)
      .terms()
      .catch(() => undefined);
    if (terms) await loadActions(terms.destination);
    this.isActionsOnly = terms?.destination.actions?.isOnly === true;
  }

  /** Throws if a privacy rule is at fault. */
  async checkRules(): Promise<void> {
    const flags = { ...flagsOfEnvironment(this.origin.caller.env), ...this.host.connection };
    if (flags.profile !== undefined || allRules(flags)) await checkRulesOf([this.queue(this.defaultSession)]);
  }

  findQueue(name: string): SessionQueue | undefined {
    return this.#sessions.get(name)?.queue;
  }

  queue(name: string): SessionQueue {
    const queue = this.findQueue(name);
    if (!queue) throw unknownSession(name);
    return queue;
  }

  /** All of the patch takes effect, or none. */
  async apply({ default_session, sessions = {}, log, ...limits }: ConfigPatch): Promise<void> {
    const names = new Set([...this.#sessions.keys(), ...Object.keys(sessions)]);
    if (names.size - 1 > MAX_SESSIONS) {
      throw new Failure("invalid_request", `more named sessions than the limit of ${MAX_SESSIONS}`);
    }
    if (default_session !== undefined && !names.has(default_session)) throw unknownSession(default_session);
    // The reply shows which categories took effect.
    if (log) await this.host.log.enable(log.filter(isLogCategory));

    this.defaultSession = default_session ?? this.defaultSession;
    this.defaults = overlay(this.defaults, limits);
    for (const [name, patch] of Object.entries(sessions)) {
      this.#define(name, patched(this.#sessions.get(name)?.flags ?? {}, patch));
    }
  }

  frame(): ControlFrame {
    const { inline_max_rows, inline_max_bytes, statement_timeout_ms, lock_timeout_ms } = overlay(
      DEFAULT_OPTIONS,
      this.defaults,
    );
    return {
      code: "config",
      default_session: this.defaultSession,
      sessions: Object.fromEntries([...this.#sessions].map(([name, { flags }]) => [name, redacted(flags)])),
      inline_max_rows,
      inline_max_bytes,
      statement_timeout_ms,
      lock_timeout_ms,
      log: this.host.log.categories,
    };
  }

  #define(name: string, given: ConnectionFlags): void {
    const { connection } = this.host;
    // A session that names nothing is one more backend of the pipe's own connection.
    const flags = overlay({}, Object.values(given).every((value) => value === undefined) ? connection : given);
    const existing = this.#sessions.get(name);
    const bound: SessionFlags = {
      ...flags,
      ...Object.fromEntries(RULE_FLAGS.map((name) => [name, connection[name]])),
      requestedRules: allRules(flags),
      actions: connection.actions,
      actions_only: connection.actions_only,
      startedUnder: connection.profile ?? flagsOfEnvironment(this.origin.caller.env).profile,
      isRequested: !isDeepStrictEqual(flags, connection),
    };
    if (existing && !isDeepStrictEqual(existing.flags, flags)) existing.queue.reconfigure(bound);
    this.#sessions.set(name, { flags, queue: existing?.queue ?? new SessionQueue(name, bound, this.host) });
  }
}

function unknownSession(name: string): Failure {
  return new Failure("invalid_request", `unknown session ${JSON.stringify(name)}`, {
    hint: 'Define it first: {"code":"config","sessions":{"NAME":{…}}}.',
  });
}
