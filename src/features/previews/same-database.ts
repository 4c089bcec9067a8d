import type { Statement } from "../../db/statement.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import { type Binding, IDENTITY, isBound } from "../../proposals/identity.ts";
import { describeAddress, isSameAddress } from "../../proposals/target.ts";
import { Failure } from "../../protocol/errors.ts";
import { Bindings } from "./queries/sql-text.ts";
import { raise } from "./refusals.ts";

/** Gives the Identity of the record's database, and ends the transaction in any other. */
export function sameDatabase(binding: Binding, here: WriteTarget, what: "proposal" | "receipt"): Statement {
  const { server, target } = binding;
  const isElsewhere = target && !isSameAddress(target, here);
  const place = isElsewhere ? describeAddress(target) : `${server.name} on the server where it was made`;
  const advice =
    what === "receipt" ? "Connect to it, or add --moved if it is now here" : "Connect to it, or preview again here";
  const refusal = new Failure("invalid_request", `the ${what} belongs to another database, `);
  const { sql, params } = isBound(binding, here);
  const bindings = new Bindings(params);
  const statement = bindings.statement(
    `select identity.* from ${IDENTITY} identity where case when ${sql}
      then true else ${raise(refusal, bindings.text(`${place}. ${advice}`))} is null end`,
  );
  return { ...statement, unscreened: true };
}
