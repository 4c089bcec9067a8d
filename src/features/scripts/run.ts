import type { Context } from "../../core/context.ts";
import { controlResult } from "../../core/results.ts";
import type { Connection } from "../../db/connection.ts";
import type { TextParam } from "../../db/statement.ts";
import type { Cli } from "../../frontends/cli/cli.ts";
import type { Invocation } from "../../frontends/psql/arguments.ts";
import { isError, type Outputs } from "../../frontends/psql/outputs.ts";
import type { Frame } from "../../protocol/frames.ts";
import { type Permission, permissionFor } from "../../protocol/options.ts";
import { rowWritesFrom } from "../../sql/script.ts";
import { chosenGuard } from "../query/standalone.ts";
import { type Batch, type PsqlStatement, runBatch, type Shared } from "./batch.ts";
import { type PooledSettings, pooledSettingsOf } from "./pooled-settings.ts";
import { runRowWrites } from "./row-writes.ts";

/** After these psql too goes on to the next statement. Any other means that the session or the run is over. */
const SURVIVABLE = ["invalid_params", "invalid_request", "write_refused", "decode_failed"];

/** Runs a command line's batches in order, on one connection. */
export class Script {
  #permission: Permission | undefined;
  #connection: Connection | undefined;
  #settings: PooledSettings | undefined;
  /** Nothing has to be done between one write and the next. */
  #mayShareTrips = false;

  constructor(
    readonly cli: Cli,
    readonly outputs: Outputs,
    readonly invocation: Invocation,
  ) {}

  async run(batches: readonly Batch[], values: readonly TextParam[]): Promise<void> {
    const { singleTransaction, stopOnError } = this.invocation;
    const statements = batches.flat();
    if (isError(await this.#perform("", (context) => this.#connect(statements, context), false))) return;
    if (singleTransaction && isError(await this.#control("BEGIN"))) return;
    const shared = { values, areShared: statements.length > 1, settings: this.#settings };
    const ofFiles = batches.map(([first]) => (first?.place?.file === undefined ? undefined : first));
    let hasFailed = false;
    let mayShareTrip = false;
    for (let at = 0; at < batches.length; at++) {
      const writes: PsqlStatement[] = mayShareTrip ? rowWritesFrom(ofFiles, at) : [];
      const frame: Frame = await (writes.length > 1
        ? this.#rowWrites(writes, () => at++)
        : this.#batch(batches[at] as Batch, shared, true));
      // One error is often followed by many, and each would throw away the rest of a round trip.
      mayShareTrip = this.#mayShareTrips && values.length === 0 && !isError(frame);
      hasFailed ||= isError(frame);
      const isFatal = frame.code === "error" && !SURVIVABLE.includes(frame.error_code);
      // Whatever is still open is rolled back as the session closes.
      if (isFatal || (hasFailed && stopOnError)) return;
    }
    if (singleTransaction) await this.#control("COMMIT");
    else if (this.#connection?.status === "T" && !hasFailed) await this.#perform("", abandon, true);
  }

  /** Settles the permission, which depends on the transport and the profile, and connects. */
  async #connect(statements: readonly PsqlStatement[], context: Context): Promise<Frame> {
    const { session, destination, guard } = context;
    const isLimited = destination.ceiling === "read" || destination.policy !== undefined;
    const chosen = this.cli.defaults.permission;
    this.#permission = chosen ?? permissionFor(session.target.transport, isLimited ? "read" : "write");
    if (!chosen && !isLimited) {
      this.cli.log.write("mode.permission_default_changed", { mode: "psql", permission_default: this.#permission });
    }
    this.#connection = await session.connection(guard.signal);
    // A script's later statements must never run on a new connection.
    session.holdsState = true;
    if (this.#permission.endsWith("write")) {
      this.#settings = await pooledSettingsOf(statements, this.#connection);
      const { statementTimeoutMs, lockTimeoutMs } = chosenGuard(context);
      this.#mayShareTrips = !this.#settings && !statementTimeoutMs && !lockTimeoutMs;
    }
    return { code: "pong" };
  }

  #control(sql: "BEGIN" | "COMMIT"): Promise<Frame> {
    const control = { kind: `TRANS_STMT_${sql}` } as const;
    return this.#batch(
      [{ sql, statement: 1, line: 1, column: 1, traits: { control } }],
      { values: [], areShared: false, settings: this.#settings },
      false,
    );
  }

  /** `onDone` hears of each statement before the one whose frame is returned. */
  #rowWrites(writes: readonly PsqlStatement[], onDone: () => void): Promise<Frame> {
    const execute = (context: Context): Promise<Frame> =>
      runRowWrites(writes, {
        ...context,
        emit(frame) {
          onDone();
          return context.emit(frame);
        },
      });
    return this.#perform("", execute, true);
  }

  #batch(batch: Batch, shared: Shared, isShown: boolean): Promise<Frame> {
    const execute = (context: Context): Promise<Frame> => runBatch(batch, shared, context);
    return this.#perform(batch.length === 1 ? (batch[0]?.sql ?? "") : "", execute, isShown);
  }

  async #perform(sql: string, execute: (context: Context) => Promise<Frame>, isShown: boolean): Promise<Frame> {
    const { queue, defaults, shutdown } = this.cli;
    const request = { code: "query", sql, options: { permission: this.#permission } } as const;
    const { emit, finish } = this.outputs.open(request);
    const frame = await queue.perform(request, { defaults, signal: shutdown.signal, emit }, execute);
    if (isShown || isError(frame)) await finish(frame);
    return frame;
  }
}

/** psql says nothing when it drops such work. */
async function abandon({ session }: Context): Promise<Frame> {
  await session.rollback();
  return { ...controlResult("ROLLBACK"), hint: "The script ended inside a transaction, which was rolled back." };
}
