import type { Context } from "../../core/context.ts";
import { hasNullElements, textParams } from "../../db/params.ts";
import type { Session } from "../../db/session.ts";
import { type Guard, rowsOf, type Statement, type TextParam, type TransactionScope } from "../../db/statement.ts";
import { COMMON_TYPES, type PgType } from "../../db/values/types.ts";
import type { Privacy } from "../../privacy/privacy.ts";
import type { Veil } from "../../privacy/veil.ts";
import type { RowRun } from "../../proposals/store/format.ts";
import { Failure, SqlError } from "../../protocol/errors.ts";
import { onTransaction } from "../../protocol/hint.ts";
import type { Json } from "../../protocol/json.ts";
import type { RowStyle } from "../../protocol/options.ts";
import type {
  Discovery,
  GateChange,
  GateStatus,
  Judgement,
  Pending,
  ProposalRows,
  ProposalState,
  RecordEntry,
  Registration,
  SettingReplies,
  Standing,
  Trial,
  Waiting,
} from "./frames.ts";
import { type Audience, asRefusal, parseReply } from "./replies.ts";
import { FUNCTIONS_DIGEST, GATE_VERSION } from "./version.ts";

/** An undefined argument takes its default. */
export type GateArguments = Readonly<Record<string, string | number | boolean | readonly TextParam[] | undefined>>;

/** `unconfirmed` asks for a second run of a held proposal. */
export type Unconfirmed = Trial & { readonly unconfirmed?: boolean };

/** The reply of each SQL function that only reads. */
interface Reads {
  readonly whoami: Registration;
  readonly discover: Discovery;
  /** An entry about no proposal has no time. */
  readonly acts: (RecordEntry & { readonly expires_at: string | null })[];
  readonly state: ProposalState;
  readonly pending: Pending[];
  readonly waiting: Waiting[];
  readonly rows: ProposalRows;
  /** `veil` is added under privacy rules. */
  readonly row_runs: { table: string; runs: RowRun[]; is_partial: boolean; veil?: Veil };
  readonly rows_at: Omit<ProposalRows, "remaining">;
  /** Empty if it is no change. */
  readonly standing: Standing[];
  readonly changes: GateChange[];
  readonly status: GateStatus;
}

/** The reply of each that writes. */
interface Writes extends SettingReplies {
  readonly propose: Unconfirmed;
  readonly undo: Unconfirmed;
  readonly confirm: Trial;
  readonly dry_run: Trial;
  readonly commit: Unconfirmed;
  readonly propose_and_commit: Unconfirmed;
  readonly approve: Judgement;
  readonly deny: Judgement;
  readonly hold: Judgement;
  readonly revoke_approval: Judgement;
}

/** More to do in the transaction of a write. */
type BeforeCommit<Reply> = (tx: TransactionScope, reply: Reply) => Promise<void>;

/** The only kind of array that the gate's functions take. */
const TEXT_ARRAY = COMMON_TYPES.get(1009) as PgType;

/** Goes ahead of a call, in its round trip, and fails if the gate needs an upgrade. */
const CHECK_VERSION = { sql: `select agent_gate.check_version(${GATE_VERSION}, '${FUNCTIONS_DIGEST}')`, passesOn: [] };

export function gateClient(
  { session, guard, options, privacy }: Context,
  audience: Audience,
  { isForReview = false } = {},
): GateClient {
  return new GateClient(session, guard, audience, options.numbers, privacy && { privacy, isForReview });
}

/** Calls to the gate on one session, on behalf of one kind of caller. */
export class GateClient {
  constructor(
    readonly session: Session,
    readonly guard: Guard,
    readonly audience: Audience,
    readonly numbers: RowStyle["numbers"],
    readonly rules?: { readonly privacy: Privacy; readonly isForReview: boolean },
  ) {}

  /** Calls a function that only reads. */
  read<Name extends keyof Reads>(name: Name, args: GateArguments = {}): Promise<Reads[Name]> {
    return this.#call("read", name, args);
  }

  /** Calls a function that only reads, and that a gate of any version has. */
  readAnyVersion<Name extends keyof Reads>(name: Name): Promise<Reads[Name]> {
    return this.#call("read", name, {}, []);
  }

  /** Calls a function and commits, whatever it answers: a refusal belongs in the record too. */
  write<Name extends keyof Writes>(
    name: Name,
    args: GateArguments,
    then?: BeforeCommit<Writes[Name]>,
  ): Promise<Writes[Name]> {
    if (this.session.transaction?.access === "read") {
      throw new Failure("invalid_request", `gate ${name} writes to the record, and the open transaction is read-only`, {
        hint: onTransaction("Send rollback first.", "Call it outside transaction."),
      });
    }
    return this.#call("write", name, args, undefined, then);
  }

  /** Runs our own statements in one transaction. */
  async run(statements: readonly string[]): Promise<void> {
    const sent = statements.map((sql) => ({ sql }));
    await this.refusing(this.session.run(this.#guardFor("write"), sent));
  }

  async refusing<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      throw asRefusal(error, this.audience);
    }
  }

  async #call<Reply>(
    access: Guard["access"],
    name: string,
    args: GateArguments,
    checks = [CHECK_VERSION],
    then?: BeforeCommit<Reply>,
  ): Promise<Reply> {
    const { rules } = this;
    // A write's COMMIT goes in a round trip of its own, so that its fate can be learned if the connection drops.
    const work = async (tx: TransactionScope): Promise<Reply> => {
      const veiled =
        rules && (await (await import("./veiled.ts")).veiledCall(tx, rules.privacy, name, args, rules.isForReview));
      const statement = callOf(name, veiled?.args ?? args);
      const replies = await this.refusing(tx[access === "read" ? "finish" : "send"]([...checks, statement]));
      const text = rowsOf<{ reply: string }>(replies[checks.length] as (typeof replies)[number])[0]?.reply;
      const whole = parseReply(String(text), this.numbers);
      const reply = (veiled ? await veiled.shown(whole) : whole) as Reply;
      await then?.(tx, reply);
      return reply;
    };
    return this.session.transact(this.#guardFor(access), work).catch(async (error) => {
      throw rules && error instanceof SqlError ? (await import("../../privacy/scrub.ts")).scrubbed(error) : error;
    });
  }

  #guardFor(access: Guard["access"]): Guard {
    return { ...this.guard, access, isolation: "read committed", ...(this.rules && { cleared: true }) };
  }
}

function callOf(name: string, args: { readonly sql?: unknown; readonly statements?: unknown }): Statement {
  const given = Object.entries(args).filter(([, value]) => value !== undefined);
  const list = given.map(([argument], index) => `${argument} => $${index + 1}`).join(", ");
  const values = given.map(([, value]) => value as Json);
  return {
    sql: `select agent_gate.${name}(${list})::pg_catalog.text as reply`,
    params: textParams(
      values,
      given.map(() => TEXT_ARRAY),
    ),
    bindsNullElements: hasNullElements(values),
    passesOn: [args.sql ?? args.statements ?? []].flat() as string[],
  };
}
