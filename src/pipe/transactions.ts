// A client may write its lines without waiting for replies. So when one is refused, those after it must not commit
// what their author never meant: a write outside its transaction, or a transaction without one of its lines.
import type { Context } from "../executors/context.ts";
import { dispatch } from "../executors/dispatch.ts";
import type { Call, Lane } from "../executors/lane.ts";
import { asKnownError, Failure, SqlError } from "../protocol/errors.ts";
import type { Frame } from "../protocol/frames.ts";
import type { Request } from "../protocol/requests.ts";
import type { Configuration } from "./configuration.ts";
import { controlIn, looksLikeBegin } from "./intent.ts";
import type { Fields } from "./schemas/validate.ts";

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
  readonly #open = new Set<Lane>();
  /** Why a session's writes are suspended, by its name: a refused `begin` may name one that is defined later. */
  readonly #suspended = new Map<string, string>();

  constructor(readonly configuration: Configuration) {}

  /** Queues a request on its lane, and resolves with its terminal frame. */
  run(lane: Lane, request: Request, call: Call): Promise<Frame> {
    const suspension = this.#suspended.get(lane.name);
    if (request.code === "begin" || request.code === "commit" || request.code === "rollback") {
      if (suspension && request.code !== "begin") lane.loseTransaction(suspension);
      this.#suspended.delete(lane.name);
      if (request.code === "begin") this.#open.add(lane);
      else this.#open.delete(lane);
      return lane.run(request, call);
    }
    const ended = suspension
      ? lane.perform(request, call, (context) => readOnly(request, context, suspension))
      : lane.run(request, call);
    if (request.code === "query") this.#followSql(lane, request.sql);
    return ended;
  }

  /** Returns a hint, if the refusal has consequences for later lines. */
  refused(line: RefusedLine): string | undefined {
    const { code, session } = line.fields;
    if (DISPENSABLE.has(code)) return undefined;
    const { lanes, isCertain } = this.#sessionsOf(line);
    const mayBeBegin = looksLikeBegin(line.fields);
    const suspension = `a line that may have been a begin was refused (${line.why})`;
    if (mayBeBegin && !isCertain && typeof session === "string") this.#suspended.set(session, suspension);

    let hint: string | undefined;
    for (const lane of lanes) {
      if (this.#open.has(lane)) {
        if (code === "begin") continue;
        lane.loseTransaction(`one of its lines was refused (${line.why})`);
        hint = "The open transaction can't commit a write without this line: send rollback, then begin again.";
      } else if (code === "begin" && isCertain) {
        lane.failBegin(line.why);
        this.#open.add(lane);
        hint ??= "Send rollback, then begin again.";
      } else if (mayBeBegin) {
        this.#suspended.set(lane.name, suspension);
        hint ??= "In case this was meant as a begin, writes are refused until you send rollback or begin.";
      }
    }
    return hint;
  }

  #followSql(lane: Lane, sql: string): void {
    const { opens, restrains } = controlIn(sql);
    if (this.#open.has(lane)) {
      if (restrains) lane.loseTransaction("its ROLLBACK or SET TRANSACTION was sent as SQL, and refused");
    } else if (opens) this.#suspended.set(lane.name, "a transaction was begun in SQL, which is refused");
  }

  /** The sessions that a line may have been meant for. */
  #sessionsOf({ fields, wasParsed }: RefusedLine): { readonly lanes: Lane[]; readonly isCertain: boolean } {
    const { configuration } = this;
    const { id, session, ...others } = fields;
    // A session's name under another key may be a misspelt `session`.
    const namesAnother = Object.values(others).some((name) => typeof name === "string" && configuration.findLane(name));
    const name = session ?? (wasParsed && !namesAnother ? configuration.defaultSession : undefined);
    const lane = typeof name === "string" ? configuration.findLane(name) : undefined;
    return lane ? { lanes: [lane], isCertain: true } : { lanes: configuration.lanes, isCertain: false };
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
