// A client may write its lines without waiting for replies. So when one is refused, those after it must not commit
// what their author never meant: a write outside its transaction, or a transaction without one of its lines.
import type { Context } from "../../core/context.ts";
import type { Call, SessionQueue } from "../../core/session-queue.ts";
import type { Request } from "../../core/sql-inputs.ts";
import { dispatch } from "../../features/query/dispatch.ts";
import { asKnownError, Failure, SqlError } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Fields } from "../validate.ts";
import type { Configuration } from "./configuration.ts";
import { controlIn, looksLikeBegin } from "./intent.ts";

const READ_ONLY_TRANSACTION = "25006";

/** No transaction is the worse for losing one of these. */
const DISPENSABLE = new Set<unknown>(["cancel", "config", "ping", "close", "session_info", "inspect"]);

export interface RefusedLine {
  readonly fields: Fields;
  /** False if `fields` are only what could be made out. */
  readonly wasParsed: boolean;
  readonly why: string;
}

/** Follows each session's transaction in the order of the lines, as their author sees it. */
export class Transactions {
  /** From a session's `begin` to its `commit` or `rollback`, whatever became of them. */
  readonly #open = new Set<SessionQueue>();
  /** Why a session's writes are suspended, by its name: a refused `begin` may name one that is defined later. */
  readonly #suspended = new Map<string, string>();

  constructor(readonly configuration: Configuration) {}

  /** Queues a request on its queue, and resolves with its terminal frame. */
  run(queue: SessionQueue, request: Request, call: Call): Promise<Frame> {
    const suspension = this.#suspended.get(queue.name);
    if (request.code === "begin" || request.code === "commit" || request.code === "rollback") {
      if (suspension && request.code !== "begin") queue.loseTransaction(suspension);
      this.#suspended.delete(queue.name);
      if (request.code === "begin") this.#open.add(queue);
      else this.#open.delete(queue);
      return queue.run(request, call);
    }
    const ended = suspension
      ? queue.perform(request, call, (context) => readOnly(request, context, suspension))
      : queue.run(request, call);
    if (request.code === "query") this.#followSql(queue, request.sql);
    return ended;
  }

  /** Returns a hint, if the refusal has consequences for later lines. */
  refused(line: RefusedLine): string | undefined {
    const { code, session } = line.fields;
    if (DISPENSABLE.has(code)) return undefined;
    const { queues, isCertain } = this.#sessionsOf(line);
    const mayBeBegin = looksLikeBegin(line.fields);
    const suspension = `a line that may have been a begin was refused (${line.why})`;
    if (mayBeBegin && !isCertain && typeof session === "string") this.#suspended.set(session, suspension);

    let hint: string | undefined;
    for (const queue of queues) {
      if (this.#open.has(queue)) {
        if (code === "begin") continue;
        queue.loseTransaction(`one of its lines was refused (${line.why})`);
        hint = "The open transaction can't commit a write without this line: send rollback, then begin again.";
      } else if (code === "begin" && isCertain) {
        queue.failBegin(line.why);
        this.#open.add(queue);
        hint ??= "Send rollback, then begin again.";
      } else if (mayBeBegin) {
        this.#suspended.set(queue.name, suspension);
        hint ??= "In case this was meant as a begin, writes are refused until you send rollback or begin.";
      }
    }
    return hint;
  }

  #followSql(queue: SessionQueue, sql: string): void {
    const { opens, restrains } = controlIn(sql);
    if (this.#open.has(queue)) {
      if (restrains) queue.loseTransaction("its ROLLBACK or SET TRANSACTION was sent as SQL, and refused");
    } else if (opens) this.#suspended.set(queue.name, "a transaction was begun in SQL, which is refused");
  }

  /** The sessions that a line may have been meant for. */
  #sessionsOf({ fields, wasParsed }: RefusedLine): { readonly queues: SessionQueue[]; readonly isCertain: boolean } {
    const { configuration } = this;
    const { id, session, ...others } = fields;
    // A session's name under another key may be a misspelt `session`.
    const namesAnother = Object.values(others).some(
      (name) => typeof name === "string" && configuration.findQueue(name),
    );
    const name = session ?? (wasParsed && !namesAnother ? configuration.defaultSession : undefined);
    const queue = typeof name === "string" ? configuration.findQueue(name) : undefined;
    return queue ? { queues: [queue], isCertain: true } : { queues: configuration.queues, isCertain: false };
  }
}

/** Only PostgreSQL can tell whether a statement writes, so it is run without the permission to. */
async function readOnly(request: Request, context: Context, why: string): Promise<Frame> {
  const suspended = new Failure("transaction_lost", `nothing was written, because ${why}`, {
    hint: "Send rollback to go on without a transaction, or begin to open one. Then send this again.",
  });
  const mayWrite = context.guard.access === "write";
  // The gate commits without a write permission.
  if (request.code === "gate" || request.code === "apply") throw suspended;
  try {
    return await dispatch(request, { ...context, guard: { ...context.guard, access: "read" } });
  } catch (thrown) {
    const error = asKnownError(thrown);
    const isWrite =
      error instanceof SqlError ? error.fields.sqlstate === READ_ONLY_TRANSACTION : error.code === "write_refused";
    throw mayWrite && isWrite ? suspended : error;
  }
}
