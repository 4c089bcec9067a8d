// Chooses how to find out what a change does: by reading where that is faithful, and otherwise by running it.
import { type Context, writePermission } from "../../../core/context.ts";
import { asKnownError, Failure, INSUFFICIENT_PRIVILEGE, SqlError } from "../../../protocol/errors.ts";
import { advice, firstOf, flag, type Hint, sentences } from "../../../protocol/hint.ts";
import { type Rehearsed, rehearsed } from "../apply/rehearse.ts";
import { DEFAULT_MAX_ROWS, type PreviewInputs } from "../inputs.ts";
import { type Assessment, readingOf } from "../predict/assess.ts";
import { rehearseStatements } from "../rehearsed/rehearse-statements.ts";
import { mayWriteRows, refuseOtherKinds } from "../rehearsed/statement-kinds.ts";
import { predictSet } from "./predict-set.ts";
import { changeStatements } from "./statements.ts";

export async function assessChange(inputs: PreviewInputs, context: Context): Promise<Assessment & Partial<Rehearsed>> {
  const { readSession } = context;
  const maxRows = inputs.max_rows ?? DEFAULT_MAX_ROWS;
  const statements = await changeStatements(inputs, context);
  await refuseOtherKinds(statements);
  try {
    const predicted = await predictSet(statements, { ...readingOf(context), maxRows, isApart: !!readSession });
    return inputs.rehearse ? await rehearsed(predicted, context) : predicted;
  } catch (thrown) {
    const error = asKnownError(thrown);
    if (!statements.some(({ node }) => mayWriteRows(node))) throw error;
    if (inputs.rehearse ? mayComeFromReading(error) : impliesRehearsal(context) && isBeyondReading(error)) {
      return rehearseStatements(statements, maxRows, context).catch((failure) =>
        Promise.reject(withBlockers(failure, error)),
      );
    }
    throw isBeyondReading(error) ? withRehearsalHint(error, context) : error;
  }
}

/** A model has no flag for it, so the operator's permission decides. */
export const impliesRehearsal = ({ caller, guard, session }: Context): boolean =>
  caller.frontEnd === "mcp" && guard.access === "write" && !session.transaction;

/** A run names the first foreign key that blocks it, and the reading named them all. */
function withBlockers(failure: unknown, predicted: Failure | SqlError): unknown {
  if (!(failure instanceof SqlError && predicted instanceof SqlError)) return failure;
  const { blockers, hint, sqlstate } = predicted.fields;
  return blockers && failure.fields.sqlstate === sqlstate ? failure.with({ blockers, hint }) : failure;
}

/** The statements may well run, though no read can stand in for them. */
const isBeyondReading = (error: Failure | SqlError): boolean =>
  error instanceof Failure ? error.code === "unsupported_statement" : error.fields.sqlstate === INSUFFICIENT_PRIVILEGE;

/** Connections, resources, locks and timeouts, which would stop a run too. */
const OF_CIRCUMSTANCE = /^(08|53|55P03|57)/;

/** Where a run is allowed anyway, PostgreSQL has the last word on whether the statements fail. */
const mayComeFromReading = (error: Failure | SqlError): boolean =>
  error instanceof Failure
    ? isBeyondReading(error) || error.code === "state_changed"
    : !OF_CIRCUMSTANCE.test(error.fields.sqlstate);

function withRehearsalHint(error: Failure | SqlError, context: Context): Failure | SqlError {
  if (error instanceof SqlError) return error;
  const hint: Hint = firstOf(
    advice`To preview it from a run that is rolled back, add ${flag("rehearse")} and ${flag("permission", writePermission(context))}.`,
    "It can be previewed only by a rehearsal, which needs the operator's write permission.",
  );
  return error.with({ rehearsable: true, hint: sentences("Nothing was written.", hint) });
}
