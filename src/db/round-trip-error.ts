import { DatabaseError } from "pg-protocol";
import { asKnownError, cancelled, Failure, PROTOCOL_VIOLATION, SqlError } from "../protocol/errors.ts";
import type { ResultBuilder } from "./result.ts";
import type { RoundTrip } from "./round-trip.ts";

export const QUERY_CANCELED = "57014";
const BAD_BYTES = "22021";

/** `retryable` holds only where nothing can have been kept. */
export function connectionLost(trip: RoundTrip, retryable: boolean): Failure {
  return new Failure("connection_lost", `the connection was lost: ${causeOfLoss(trip)}`, {
    retryable,
    sqlstate: trip.error?.code,
    hint: retryable ? "Nothing was kept. The next request connects again." : undefined,
  });
}

export function outcomeUnknown(trip: RoundTrip): Failure {
  const message = `the connection was lost (${causeOfLoss(trip)}), and the write may or may not have been kept`;
  return new Failure("outcome_unknown", message, { hint: "Look at the data before you send it again." });
}

/** Stands for the server's answer to a round trip that was cancelled before it could be sent. */
export function unsent(): DatabaseError {
  return Object.assign(new DatabaseError("canceling statement before it was sent", 0, "error"), {
    code: QUERY_CANCELED,
  });
}

export class StatementMode extends Failure {
  /** `wasWhole`: the round trip would have ended its transaction, so one of its statements failed. */
  constructor(wasWhole: boolean) {
    const [message, advice] = wasWhole
      ? [
          "the statement failed, and the pooler, which is in statement mode, dropped its error",
          "Send it again to see why.",
        ]
      : [
          "the pooler is in statement mode, which allows no transaction of several steps",
          "Single statements work here; for the rest, connect directly or to a pool in transaction mode.",
        ];
    super("invalid_request", message, { hint: `Nothing was kept. ${advice}` });
  }
}

function causeOfLoss(trip: RoundTrip): string | undefined {
  return trip.error?.message ?? trip.lost?.message;
}

export function wrongParamCount(expected: number, given: number): Failure {
  return new Failure("invalid_params", `the statement takes ${expected} parameter(s), but ${given} were given`, {
    hint: "Give one value for each of $1, $2 and so on.",
  });
}

/** Why a round trip that kept nothing didn't finish. `results` are those of the caller's own statements. */
export function roundTripError(
  trip: RoundTrip,
  results: readonly ResultBuilder[],
  signal?: AbortSignal,
): Failure | SqlError {
  const { error } = trip;
  if (trip.isBlockRefused && !error) return new StatementMode(trip.trailer !== undefined);
  if (trip.sourceError && !signal?.aborted && error?.code === QUERY_CANCELED) return asKnownError(trip.sourceError);
  if (trip.lost || !error) return connectionLost(trip, true);
  if (error.code === QUERY_CANCELED && signal?.aborted) return cancelled();

  const result = trip.step?.result;
  const given = result?.statement.params?.length ?? 0;
  if (result && error.code === PROTOCOL_VIOLATION && result.paramTypes.length !== given) {
    return wrongParamCount(result.paramTypes.length, given);
  }
  const index = result ? results.indexOf(result) : -1;
  const notices = trip.notices.length > 0 ? trip.notices : undefined;
  const timedOut = trip.isOverdue && error.code === QUERY_CANCELED;
  const message = timedOut ? "canceling statement due to statement timeout" : error.message;
  return new SqlError(
    { ...errorFields(error), ...inServerEncoding(error, trip), message, notices },
    index < 0 ? undefined : index,
  );
}

/** SQL_ASCII is no encoding: such a server stores any bytes, and takes each for a character. */
function inServerEncoding(error: DatabaseError, trip: RoundTrip): Partial<SqlError["fields"]> {
  if (trip.serverEncoding !== "SQL_ASCII") return {};
  const sql = trip.step?.result?.statement.sql;
  if (error.position && sql) {
    const before = Buffer.from(sql).toString("utf8", 0, Number(error.position) - 1);
    return { position: String([...before].length + 1) };
  }
  if (error.code !== BAD_BYTES) return {};
  return {
    hint: "This SQL_ASCII database holds text that is not UTF-8. Select the column as bytes with convert_to(col, 'SQL_ASCII'), or as text with convert_from(convert(convert_to(col, 'SQL_ASCII'), 'LATIN1', 'UTF8'), 'UTF8'), naming the encoding that it was written in.",
  };
}

export function errorFields(error: DatabaseError): SqlError["fields"] {
  return {
    sqlstate: error.code ?? "XX000",
    message: error.message,
    detail: error.detail,
    hint: error.hint,
    position: error.position,
    context: error.where,
    internal_query: error.internalQuery,
    schema: error.schema,
    table: error.table,
    column: error.column,
    data_type: error.dataType,
    constraint: error.constraint,
  };
}
