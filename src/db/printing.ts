// A user's statement runs under the session's DateStyle and extra_float_digits, since casts to text follow them. So do
// the values that it returns, which must be exact all the same. Nearly always they are, and the statement is just sent.
// Where they would not be, it is `held`. That hides it from the server's statistics, so it is done only when needed.
import { Failure } from "../protocol/errors.ts";
import type { Result } from "./result.ts";
import { rowsOf, type Statement } from "./statement.ts";
import { DATES, FLOATS } from "./values/types.ts";

const MAX_REMEMBERED = 500;
const MAX_REMEMBERED_LENGTH = 8192;

/** What one connection knows of how its values are printed. */
export class Printing {
  /** As last seen. The server doesn't report extra_float_digits, so it has to be asked. */
  roundsFloats = false;
  /** It was asked at the end of the last round trip. */
  isCurrent = false;
  /** For recent statements, what their columns hold. */
  readonly #contents = new Map<string, number>();

  constructor(readonly parameters: ReadonlyMap<string, string>) {}

  /** SHOW takes no snapshot, so it may come before a SET TRANSACTION. */
  readonly probe: Statement = {
    sql: "SHOW extra_float_digits",
    silent: true,
    onDone: (reply) => {
      this.roundsFloats = Number(rowsOf<{ extra_float_digits: string }>(reply)[0]?.extra_float_digits) < 1;
      this.isCurrent = true;
    },
  };

  /** Which of FLOATS and DATES would come out otherwise than we need them. */
  get altered(): number {
    return (this.roundsFloats ? FLOATS : 0) | (this.parameters.get("DateStyle")?.startsWith("ISO") ? 0 : DATES);
  }

  contentsOf({ sql }: Statement): number | undefined {
    return this.#contents.get(sql);
  }

  remember({ sql }: Statement, contents: number | undefined): void {
    if (this.#contents.size >= MAX_REMEMBERED) this.#contents.clear();
    if (contents === undefined) this.#contents.delete(sql);
    else if (sql.length <= MAX_REMEMBERED_LENGTH) this.#contents.set(sql, contents);
  }
}

/** A statement's `checksDigits` stopped it before it ran. */
export class FloatsRounded extends Error {
  constructor(readonly result: Result) {
    super("extra_float_digits is below 1");
  }
}

/** How a statement gets to the server. Each call is a round trip, and asks `Printing.probe` wherever it can. */
export interface Carrier {
  /** The probe's last answer was given in this transaction, and nothing has run since. */
  readonly isProbed: boolean;
  /** A failed attempt loses nothing. */
  readonly mayFail: boolean;
  /** A finished attempt can be followed by another. */
  readonly mayRepeat: boolean;
  describe(statement: Statement): Promise<Result>;
  run(statement: Statement): Promise<Result>;
}

export async function runExactly(statement: Statement, printing: Printing, carrier: Carrier): Promise<Result> {
  const isStream = statement.rows?.stream !== undefined;
  const mayRepeat = statement.repeatable === true && carrier.mayRepeat && !isStream;
  let contents = printing.contentsOf(statement);
  // Floats may be about to be rounded without our knowing.
  let isInDoubt = !mayRepeat && !carrier.isProbed && !printing.roundsFloats && ((contents ?? FLOATS) & FLOATS) !== 0;
  const mustLook = !mayRepeat && contents === undefined && printing.altered !== 0;
  // A stream's rows can't wait for a look-up, so its types are learned first anyway.
  if (isStream || mustLook || (isInDoubt && !carrier.mayFail)) {
    ({ contents } = await carrier.describe({
      sql: statement.sql,
      paramTypes: statement.paramTypes,
      describeOnly: true,
    }));
    isInDoubt = false;
  }

  const attempt = async (checksDigits: boolean): Promise<Result> => {
    const held = ((contents ?? 0) & printing.altered) !== 0;
    // Should it fail, the reason may be that it has changed.
    if (held) printing.remember(statement, undefined);
    const probed = !mayRepeat || ((contents ?? FLOATS) & FLOATS) !== 0;
    const result = await carrier.run({ ...statement, held, probed, checksDigits: checksDigits && !held });
    ({ contents } = result);
    printing.remember(statement, contents);
    return result;
  };
  const isExact = ({ statement: { held, probed }, hasRows, contents }: Result): boolean =>
    held === true || !hasRows || (contents & (printing.altered | (probed ? 0 : FLOATS))) === 0;

  let result = await attempt(isInDoubt).catch((error) => {
    if (!(error instanceof FloatsRounded)) throw error;
    printing.roundsFloats = true;
    ({ contents } = error.result);
    return attempt(false);
  });
  for (let repeats = 2; mayRepeat && repeats > 0 && !isExact(result); repeats--) result = await attempt(false);
  if (isExact(result)) return result;
  throw new Failure(
    "decode_failed",
    "the values are not exact: DateStyle, extra_float_digits or a column just changed",
    {
      hint: "Change such a setting in a statement of its own.",
    },
  );
}
