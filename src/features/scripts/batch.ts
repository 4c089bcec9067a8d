// Statements as psql runs them: with no transaction but those that the script itself opens.

import type { TransactionStmt } from "libpg-query";
import { type Context, writePermission } from "../../core/context.ts";
import { controlResult, exactly, resultFrame, rowsWanted, terminalFrame } from "../../core/results.ts";
import { runAutocommit } from "../../db/autocommit.ts";
import type { Connection } from "../../db/connection.ts";
import type { Reply, Statement, TextParam } from "../../db/statement.ts";
import type { Boundary } from "../../db/steps.ts";
import { ACTIVE_SQL_TRANSACTION } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import type { Isolation } from "../../protocol/options.ts";
import { screenedScope } from "../../reach/screen.ts";
import { located } from "../../sql/files/places.ts";
import { writeRefused } from "../../sql/guard.ts";
import { modeOf } from "../../sql/settings.ts";
import { runExport } from "../export/export.ts";
import { copyEnds, withHome } from "../query/copy.ts";
import { chosenGuard, runStandalone } from "../query/standalone.ts";
import { runStatement } from "../query/statement.ts";
import { withSuggestions } from "../query/suggestions.ts";
import { boundaryOf, WRAPPABLE } from "./boundaries.ts";
import type { PooledSettings } from "./pooled-settings.ts";
import type { PsqlStatement, StatementBatch } from "./psql-statement.ts";
import type { RuledWrites } from "./ruled-writes.ts";

/** What the batches of one script have in common. */
export interface Shared {
  readonly settings?: PooledSettings;
  /** Present for a script that may write under privacy rules. */
  readonly ruled?: RuledWrites;
  /** The parameters. */
  readonly values: readonly TextParam[];
  /** There are several statements, and each takes as many of the values as it needs. */
  readonly areShared: boolean;
}

const OPENS = /^TRANS_STMT_(BEGIN|START)$/;
const ENDS = /^TRANS_STMT_(COMMIT|ROLLBACK|PREPARE)$/;

/** Emits a frame for each statement but the last, whose frame comes after the commit. The batch must not be empty. */
export async function runBatch(batch: StatementBatch, shared: Shared, context: Context): Promise<Frame> {
  const connection = await context.session.connection(context.guard.signal);
  const runner = new Runner(connection, context, shared, batch.length > 1);
  let current = batch[0] as PsqlStatement;
  let frame: Frame | undefined;
  try {
    for (current of batch) if (current.syntaxError) await runner.checkSyntax(current);
    for (const next of batch) {
      if (frame) await context.emit(frame);
      current = next;
      frame = { ...(await runner.run(current)), ...current.place };
    }
    await runner.endImplicit("COMMIT");
    return frame as Frame;
  } catch (thrown) {
    // Whatever keeps this from being sent also ends the script, and the session rolls back as it closes.
    await runner.endImplicit("ROLLBACK").catch(() => {});
    throw await explained(thrown, current, connection, context);
  }
}

/** A statement's error, with its place and any suggestions. */
export async function explained(
  thrown: unknown,
  statement: PsqlStatement,
  connection: Connection,
  context: Context,
): Promise<unknown> {
  // Looking names up takes a transaction of its own, which would end the script's.
  const error = connection.status === "I" ? await withSuggestions(thrown, statement.sql, context) : thrown;
  return statement.place ? located(error, statement).with(statement.place) : error;
}

class Runner {
  /** The open transaction is ours: it stands in for the one that the server puts around a batch. */
  #isImplicit = false;

  constructor(
    private connection: Connection,
    readonly context: Context,
    readonly shared: Shared,
    readonly isCompound: boolean,
  ) {}

  async checkSyntax({ sql, syntaxError }: PsqlStatement): Promise<void> {
    if (this.context.guard.access === "read" || this.shared.ruled) throw syntaxError;
    await this.#send({ sql, describeOnly: true }, WRAPPABLE);
  }

  run(statement: PsqlStatement): Promise<Frame> {
    const { context } = this;
    const run = (own: Context): Promise<Frame> =>
      context.guard.access === "write" ? this.#write(statement, own) : this.#read(statement, own);
    const { copy, traits } = statement;
    if (!(copy && "file" in copy && traits.copy?.direction === "out")) return run(context);
    // As in psql, it replaces the file, and --csv has no say in it.
    const caller = { ...context.caller, stdio: undefined };
    return runExport(withHome(copy.file, caller.env), true, { ...context, caller }, run);
  }

  async endImplicit(sql: "COMMIT" | "ROLLBACK"): Promise<void> {
    if (this.shared.ruled) return this.shared.ruled.endBatch(sql === "ROLLBACK", this.context);
    if (!this.#isImplicit || this.connection.status === "I") return;
    await this.#send({ sql }, { ends: sql === "COMMIT" ? "commit" : "rollback" });
    this.#isImplicit = false;
    this.shared.settings?.endTransaction(sql === "COMMIT");
  }

  async #write(statement: PsqlStatement, context: Context): Promise<Frame> {
    if (this.connection.isDiscarded) this.connection = await context.session.connection(context.guard.signal);
    const {
      connection,
      shared: { settings, ruled },
    } = this;
    if (ruled) {
      const describe = async (): Promise<Reply> =>
        (
          await context.session.run({ ...context.guard, access: "read" }, [{ sql: statement.sql, describeOnly: true }])
        )[0];
      return ruled.run(statement, () => this.#paramsFor(describe), this.isCompound, context);
    }
    const { control } = statement.traits;
    if (connection.status === "I") {
      settings?.endTransaction(false);
      this.#isImplicit = !control && (this.isCompound || settings?.needsTransaction(statement) === true);
      if (this.#isImplicit) await this.#send({ sql: "BEGIN" }, { opens: "keeps" });
    }
    const sql = (await settings?.before(statement, connection)) ?? statement.sql;
    const frame = await (control ? this.#control(sql, control) : this.#execute({ ...statement, sql }, context));
    settings?.after(statement);
    return frame;
  }

  async #execute(statement: PsqlStatement, context: Context): Promise<Frame> {
    const { sql, traits, place } = statement;
    const { connection } = this;
    const params = await this.#paramsFor(() => this.#send({ sql, describeOnly: true }, WRAPPABLE));
    if (traits.standalone && connection.status === "I") return runStandalone({ sql, params }, context);
    return terminalFrame(
      await this.#send(
        {
          sql,
          params,
          rows: rowsWanted(context, false, place),
          ...exactly(traits, context),
          ...copyEnds(statement, context),
        },
        boundaryOf(sql, traits),
      ),
      context,
    );
  }

  async #control(sql: string, control: TransactionStmt): Promise<Frame> {
    const kind = control.kind ?? "";
    // An implicit transaction has no savepoints and no chain: the server refuses them there as it does outside any.
    if (control.chain || /SAVEPOINT|RELEASE|ROLLBACK_TO/.test(kind)) await this.endImplicit("ROLLBACK");
    const wasImplicit = this.#isImplicit;
    const reply = await this.#send({ sql }, boundaryOf(sql, { control }));
    this.#isImplicit = false;
    if (ENDS.test(kind)) this.shared.settings?.endTransaction(reply.tag !== "ROLLBACK");
    const notices = wasImplicit
      ? reply.notices.filter(({ sqlstate }) => sqlstate !== ACTIVE_SQL_TRANSACTION)
      : reply.notices;
    const frame = resultFrame({ ...reply, notices }, this.context);
    if (OPENS.test(kind)) return { ...frame, command_tag: "BEGIN" };
    return /^(COMMIT|ROLLBACK)$/.test(reply.tag) ? { ...frame, command_tag: reply.tag } : frame;
  }

  /** Under a read permission the guard applies, and a transaction is one of the kind that pipe mode opens. */
  async #read(statement: PsqlStatement, context: Context): Promise<Frame> {
    const { sql, traits, place } = statement;
    const { session, guard } = context;
    const { kind = "", options = [], chain } = traits.control ?? {};
    if (OPENS.test(kind)) {
      const isolation = modeOf(options, "transaction_isolation") as Isolation | undefined;
      if (!session.transaction) await session.begin("read", isolation, guard.signal);
      return controlResult("BEGIN");
    }
    if (kind === "TRANS_STMT_COMMIT" && !chain) {
      if (session.transaction) await session.commit(session.transaction, guard.statementTimeoutMs, guard.signal);
      return controlResult("COMMIT");
    }
    if (kind === "TRANS_STMT_ROLLBACK" && !chain) {
      await session.rollback();
      return controlResult("ROLLBACK");
    }
    if (traits.control) {
      throw writeRefused("savepoints, chained and prepared transactions are not reads", writePermission(context));
    }
    const params = await this.#paramsFor(
      async () => (await screenedScope(session, guard, (tx) => tx.finish([{ sql, describeOnly: true }])))[0],
    );
    return runStatement({ ...statement, params }, traits, context, place);
  }

  async #paramsFor(describe: () => Promise<Reply>): Promise<readonly TextParam[]> {
    const { values, areShared } = this.shared;
    return areShared && values.length > 0 ? values.slice(0, (await describe()).paramTypes.length) : values;
  }

  /** Like psql, it sets no timeout unless someone chose one. */
  #send(statement: Statement, boundary: Boundary): Promise<Reply> {
    return runAutocommit(this.connection, chosenGuard(this.context), statement, boundary);
  }
}
