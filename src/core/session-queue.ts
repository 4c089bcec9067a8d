import { resolveDestination, type SessionFlags } from "../connect/destination.ts";
import type { Destination } from "../connect/target.ts";
import { Session } from "../db/session.ts";
import { cutsFirst, fitted } from "../output/brief.ts";
import type { Emit } from "../output/emitter.ts";
import type { ConnectionFlags } from "../protocol/connection-flags.ts";
import { asKnownError, cancelled, errorFrame, Failure } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import { BRIEF_OPTIONS, DEFAULT_OPTIONS, type Options, overlay } from "../protocol/options.ts";
import { accessOf, requirePermission, requirePrivacy } from "./access.ts";
import type { Command } from "./command.ts";
import type { Context, LocalContext } from "./context.ts";
import type { Call, Host, Remote } from "./host.ts";
import { logOutcome } from "./outcome-log.ts";
import type { Request, Values } from "./request.ts";
import { begin, commit, rollback } from "./session-commands.ts";

/** What a session's flags and profile come to. */
type SessionTerms = Pick<Context, "destination" | "profileCeiling" | "options" | "guard">;

type Opened = Pick<Context, "session" | "readSession" | "destination" | "profileCeiling" | "privacy">;
type Executor = (inputs: Values, context: LocalContext) => Promise<Frame> | Frame;

const executors = new Map<Command, Executor>();

async function loadExecutor(command: Command): Promise<Executor> {
  const execute = (await command.load()) as Executor;
  executors.set(command, execute);
  return execute;
}

const ignore: Emit = () => undefined;

/** A named session and its queue: every front end sends its requests through one, and they run in order. */
export class SessionQueue {
  #flags: ConnectionFlags;
  #opened: Opened | undefined;
  #tail: Promise<unknown> = Promise.resolve();
  /** A transaction that was lost before there was a Session to remember it. */
  #lostTransaction: string | undefined;

  constructor(
    readonly name: string,
    flags: ConnectionFlags,
    readonly host: Host,
  ) {
    this.#flags = flags;
  }

  /** Resolves with the terminal frame, and never rejects. */
  run(request: Request, given: Call = {}): Promise<Frame> {
    const { brief, inline_max_bytes = 0 } = { ...given.defaults, ...request.options };
    const shaped = (frame: Frame): Frame =>
      brief ? fitted(cutsFirst(frame), inline_max_bytes).frame : cutsFirst(frame);
    const { emit } = given;
    const call = { ...given };
    call.emit = emit && ((frame, source) => emit(shaped(frame), source));
    return new Promise((resolve) => {
      const end = (frame: Frame, reply = shaped(frame)): void => {
        logOutcome(this.host.log, frame, this.name, call.id);
        resolve(reply);
      };
      // Only a queued request can be cancelled here. Once it has started, the server's answer decides.
      const cancel = (): void => end(errorFrame(cancelled()));
      if (call.signal?.aborted) return cancel();
      call.signal?.addEventListener("abort", cancel);
      this.#enqueue(async () => {
        await call.room?.();
        call.signal?.removeEventListener("abort", cancel);
        if (call.signal?.aborted) return;
        const mark = this.#opened?.session.transaction?.keptScopes ?? 0;
        const frame = await this.#execute(request, call);
        const reply = shaped(frame);
        if (call.accepts?.(reply) === false) await this.#opened?.session.takeBack(mark);
        end(frame, reply);
      });
    });
  }

  /** Throws if the flags, the profile or the permission in `defaults` are refused. It doesn't connect. */
  terms(defaults?: Partial<Options>, builtIn?: Partial<Options>): Promise<SessionTerms> {
    return this.#enqueue(async () => this.#termsOf(await this.#open(), {}, { defaults, builtIn }));
  }

  /** Throws for a privacy rule that is not valid or matches nothing. Any other fault is left for the first request. */
  async checkRules(): Promise<void> {
    const check = async (): Promise<void> => {
      const opened = await this.#open();
      await opened.privacy?.verifyRules(this.#termsOf(opened, {}, {}));
    };
    await this.#enqueue(check).catch((error) => {
      if (error instanceof Failure && error.fields.rules) throw error;
    });
  }

  /** As `terms`, and connects now rather than for the first request. */
  connect(defaults?: Partial<Options>): Promise<void> {
    return this.#enqueue(async () => {
      const opened = await this.#open();
      this.#termsOf(opened, {}, { defaults });
      await opened.session.connection();
      await opened.privacy?.verifyRules(this.#termsOf(opened, {}, {}));
    });
  }

  /** Another session to where this one leads. Its profile and secrets are not read again. */
  async fork(): Promise<SessionQueue> {
    const fork = new SessionQueue(this.name, this.#flags, this.host);
    const opened = this.#opened ?? (await this.#enqueue(() => this.#open()));
    fork.#opened = { ...opened, ...this.#sessionsTo(opened) };
    return fork;
  }

  /** As `fork`, and connected. */
  async spare(signal: AbortSignal): Promise<SessionQueue> {
    const spare = await this.fork();
    await spare.#opened?.session.connection(signal);
    return spare;
  }

  /** Its session, and that of its read connection. Empty until it has been used or forked. */
  get sessions(): Session[] {
    return [this.#opened?.session ?? [], this.#opened?.readSession ?? []].flat();
  }

  /** Before the next request, replaces its sessions with new ones unless each passes. */
  keepIf(passes: (session: Session) => Promise<boolean>): void {
    this.#enqueue(async () => {
      const opened = this.#opened;
      if (!opened || (await Promise.all(this.sessions.map(passes))).every(Boolean)) return;
      await this.#disconnect();
      this.#opened = { ...opened, ...this.#sessionsTo(opened) };
    });
  }

  /** Resolves when all that was queued is done. */
  settled(): Promise<unknown> {
    return this.#tail;
  }

  /** Closes the connections under a request that is waiting, outside a transaction. It connects again when it goes on. */
  hangUp(): void {
    void this.#opened?.session.close();
    void this.#opened?.readSession?.close();
  }

  /** A `begin` was refused before it got here. What follows it must still not run outside a transaction. */
  failBegin(why: string): void {
    this.#enqueue(async () => this.#failBegin(why));
  }

  /** Rolls back, and fails every request until commit or rollback. A read-only transaction has nothing to lose. */
  loseTransaction(why: string): void {
    this.#enqueue(async () => {
      const session = this.#opened?.session;
      if (session?.transaction?.access === "read") return;
      await session?.rollback();
      if (session) session.loseTransaction(why);
      else this.#lostTransaction ??= why;
    });
  }

  /** Requests already queued keep the old connection. */
  reconfigure(flags: ConnectionFlags): void {
    this.#enqueue(async () => {
      if (this.#opened?.session.transaction) this.#lostTransaction = "its session was reconfigured";
      await this.#disconnect();
      this.#flags = flags;
    });
  }

  /** Finishes queued work, then rolls back what is still open. */
  close(): Promise<void> {
    return this.#enqueue(() => this.#disconnect());
  }

  #enqueue<T>(task: () => Promise<T>): Promise<T> {
    const done = this.#tail.then(task, task);
    this.#tail = done;
    return done;
  }

  async #execute(request: Request, call: Call): Promise<Frame> {
    const { command, inputs, caller, store } = request;
    const { signal, emit = ignore } = call;
    const flags = this.#flags;
    try {
      if (call.refusal) throw call.refusal;
      if (this.host.remote && !command.setsUpMachine) return await this.#forward(this.host.remote, request, call);
      const execute = executors.get(command) ?? (await loadExecutor(command));
      if (command.local) return await execute(inputs, { caller, store, signal, emit, flags });
      const opened = this.#opened ?? (await this.#open());
      const { name: sessionName, host } = this;
      const context: Context = {
        caller,
        store,
        signal,
        emit,
        flags,
        sessionName,
        log: host.log,
        ...this.#termsOf(opened, request, call),
      };
      requirePermission(command, context);
      if (context.privacy) await requirePrivacy(command, context, context.privacy);
      return await execute(inputs, context);
    } catch (error) {
      if (command === begin) this.#failBegin(asKnownError(error).message);
      return errorFrame(error, caller.spelling);
    }
  }

  async #forward(remote: Remote, request: Request, call: Call): Promise<Frame> {
    const { command } = request;
    const lost = this.#lostTransaction;
    if (command === commit || command === rollback) this.#lostTransaction = undefined;
    else if (command !== begin && lost === undefined) {
      const frame = await remote.run(request, { builtIn: this.host.builtIn, ...call }, this.#flags);
      return frame.code === "session_info" ? { ...frame, session: this.name } : frame;
    }
    return (await import("./remote-session.ts")).answerWithoutTransaction(command, lost);
  }

  #termsOf(
    opened: Opened,
    request: Partial<Request>,
    call: Call,
  ): Opened & SessionTerms & Pick<Context, "chosen" | "isPermissionAsked" | "isWriteWithheld"> {
    const { session, destination } = opened;
    const chosen = overlay<Partial<Options>>({}, destination.limits, call.defaults, request.options);
    const options = {
      ...DEFAULT_OPTIONS,
      ...(call.builtIn ?? this.host.builtIn),
      ...(chosen.brief && BRIEF_OPTIONS),
      ...chosen,
    };
    const access = accessOf(request, call.defaults?.permission, session, destination);
    const guard = {
      access: call.readsOnly ? "read" : access,
      statementTimeoutMs: options.statement_timeout_ms,
      lockTimeoutMs: options.lock_timeout_ms,
      signal: call.signal,
      trustedFunctions: destination.trustedFunctions,
    };
    const isPermissionAsked = request.options?.permission !== undefined;
    return { chosen, options, guard, isPermissionAsked, isWriteWithheld: access !== guard.access, ...opened };
  }

  #failBegin(why: string): void {
    const reason = `begin failed (${why})`;
    if (!this.#opened) this.#lostTransaction = reason;
    else if (!this.#opened.session.transaction) this.#opened.session.loseTransaction(reason);
  }

  async #open(): Promise<Opened> {
    if (this.#opened) return this.#opened;
    const { origin, log } = this.host;
    const resolved = await resolveDestination(this.#flags, origin.caller.env, {
      isReadOnly: origin.caller.readOnly,
      isOneShot: this.host.isOneShot,
    });
    const destination: Destination = origin.caller.readOnly ? { ...resolved, ceiling: "read" } : resolved;
    const { target } = destination;
    log?.write("transport.selected", { session: this.name, transport_kind: target.transport });
    if (target.libpqVariables.length > 0) {
      log?.write("connect.libpq_env_fallback", { session: this.name, variables: target.libpqVariables });
    }
    const { isRequested } = this.#flags as SessionFlags;
    const privacy =
      destination.rules &&
      (await (await import("../privacy/privacy.ts")).privacyFor(destination, origin.caller.env, isRequested));
    this.#opened = {
      destination,
      privacy,
      profileCeiling: resolved.ceiling,
      ...this.#sessionsTo({ destination, privacy }),
    };
    if (this.#lostTransaction) this.#opened.session.loseTransaction(this.#lostTransaction);
    this.#lostTransaction = undefined;
    return this.#opened;
  }

  #sessionsTo({
    destination,
    privacy,
  }: Pick<Opened, "destination" | "privacy">): Pick<Opened, "session" | "readSession"> {
    const { target, readTarget, trustedFunctions } = destination;
    const { isOneShot, callerRoles } = this.host;
    const callers = callerRoles && { roles: callerRoles, trustedFunctions };
    return {
      session: new Session(target, isOneShot, privacy, callers),
      readSession: readTarget && new Session(readTarget, false, privacy, callers),
    };
  }

  async #disconnect(): Promise<void> {
    await this.#opened?.session.close();
    await this.#opened?.readSession?.close();
    this.#opened = undefined;
  }
}
