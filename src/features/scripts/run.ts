import type { Context } from "../../core/context.ts";
import type { ValuesOf } from "../../core/inputs.ts";
import { logOutcome } from "../../core/outcome-log.ts";
import { controlResult } from "../../core/results.ts";
import { textParams } from "../../db/params.ts";
import { clockMs } from "../../output/emitter.ts";
import { asKnownError, cancelled, errorFrame, Failure } from "../../protocol/errors.ts";
import { type DoneFrame, type Frame, isError } from "../../protocol/frames.ts";
import { rowWritesFrom } from "../../sql/files/statements.ts";
import { withStdout } from "../query/copy.ts";
import { chosenGuard } from "../query/standalone.ts";
import { runBatch, type Shared } from "./batch.ts";
import { statementBatchesOf } from "./batches.ts";
import type { SCRIPT_INPUTS } from "./inputs.ts";
import { pooledSettingsOf } from "./pooled-settings.ts";
import type { PsqlStatement, StatementBatch } from "./psql-statement.ts";
import { runRowWrites } from "./row-writes.ts";
import { RuledWrites } from "./ruled-writes.ts";

/** After these psql too goes on to the next statement. Any other means that the session or the run is over. */
const SURVIVABLE = ["invalid_params", "invalid_request", "write_refused", "privacy_refused", "decode_failed"];
const DONE: DoneFrame = { code: "done" };

/** Runs a command line's batches in order, on one connection, and emits the frames of each as it ends. */
export async function runScript(inputs: ValuesOf<typeof SCRIPT_INPUTS>, asked: Context): Promise<DoneFrame> {
  const { session, guard } = asked;
  let batches: StatementBatch[] = [];
  for (const source of inputs.sources) batches = batches.concat(await statementBatchesOf(source));
  const statements = batches.flat();
  if (
    asked.caller.stdio?.isRedirected &&
    statements.some(({ copy }) => copy && "stream" in copy && copy.stream === "pstdout")
  ) {
    throw new Failure("invalid_request", "\\copy to pstdout can't be used with -o", {
      hint: "Copy to a file, or leave -o out.",
    });
  }
  const context = await withStdout(asked, statements);
  const values = textParams(inputs.params ?? []);

  const connection = await session.connection(guard.signal);
  // A script's later statements must never run on a new connection.
  session.holdsState = true;
  const ruled = guard.access === "write" && asked.privacy ? new RuledWrites() : undefined;
  const writes = guard.access === "write" && !ruled;
  const settings = writes ? await pooledSettingsOf(statements, connection) : undefined;
  const { statementTimeoutMs, lockTimeoutMs } = chosenGuard(context);
  // Nothing has to be done between one write and the next.
  const mayShareTrips =
    writes && !settings && !session.target.binding && !statementTimeoutMs && !lockTimeoutMs && values.length === 0;
  const shared: Shared = { values, areShared: statements.length > 1, settings, ruled };

  const control = (sql: "BEGIN" | "COMMIT"): Promise<Frame> => {
    const statement = {
      sql,
      statement: 1,
      line: 1,
      column: 1,
      traits: { control: { kind: `TRANS_STMT_${sql}` as const } },
    };
    return step(context, (own) => runBatch([statement], { ...shared, values: [], areShared: false }, own), {
      isSilent: true,
    });
  };
  if (inputs.single_transaction && isError(await control("BEGIN"))) return DONE;

  const ofFiles = batches.map(([first]) => (first?.place?.file === undefined ? undefined : first));
  let hasFailed = false;
  let sharesTrip = false;
  for (let at = 0; at < batches.length; at++) {
    const batch = batches[at] as StatementBatch;
    const isFollowed = at < batches.length - 1 || batch.length > 1;
    const together: PsqlStatement[] = sharesTrip ? rowWritesFrom(ofFiles, at) : [];
    const frame: Frame = await (together.length > 1
      ? step(context, (own) => runRowWrites(together, own), { onEarlier: () => at++ })
      : step(context, (own) => runBatch(batch, shared, { ...own, isFollowed }), {
          sql: batch.length === 1 ? batch[0]?.sql : undefined,
        }));
    // One error is often followed by many, and each would throw away the rest of a round trip.
    sharesTrip = mayShareTrips && !isError(frame);
    hasFailed ||= isError(frame);
    const isFatal = frame.code === "error" && !SURVIVABLE.includes(frame.error_code);
    // Whatever is still open is rolled back as the session closes.
    if (isFatal || (hasFailed && inputs.stop_on_error)) return DONE;
  }
  if (inputs.single_transaction) await control("COMMIT");
  else if (session.isInTransaction && !hasFailed) await step(context, abandon);
  return DONE;
}

interface StepOptions {
  /** The statement to which an error's position refers. */
  readonly sql?: string;
  /** Only an error is shown. */
  readonly isSilent?: boolean;
  /** Hears of each frame before the last. */
  readonly onEarlier?: () => void;
}

/** What would be a request of its own in a pipe: it has its own duration, and its failure is a frame. */
async function step(
  context: Context,
  run: (context: Context) => Promise<Frame>,
  { sql, isSilent, onEarlier }: StepOptions = {},
): Promise<Frame> {
  const started = clockMs();
  const show = (frame: Frame): Promise<void> | undefined =>
    context.emit({ ...frame, trace: { duration_ms: Math.round(clockMs() - started), ...frame.trace } } as Frame, {
      sql,
    });
  const emit: Context["emit"] = (frame) => {
    onEarlier?.();
    return show(frame);
  };
  const frame = context.signal?.aborted
    ? errorFrame(cancelled())
    : await run({ ...context, emit }).catch((error) => errorFrame(error, context.caller.spelling));
  logOutcome(context.log, frame, context.sessionName);
  try {
    if (!isSilent || isError(frame)) await show(frame);
  } catch (error) {
    // A frame that can't be rendered ends the script, which rolls back only what is still open.
    const isCommitted = !isError(frame) && context.guard.access === "write" && !context.session.isInTransaction;
    throw asKnownError(error).with({ committed: isCommitted || undefined });
  }
  return frame;
}

/** psql says nothing when it drops such work. */
async function abandon({ session }: Context): Promise<Frame> {
  await session.rollback();
  return { ...controlResult("ROLLBACK"), hint: "The script ended inside a transaction, which was rolled back." };
}
