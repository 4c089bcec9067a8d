// A role that is named beside a connection string still gets that string's password, as in psql.
import { ALTERNATIVES, type ConnectionFlags } from "../protocol/connection-flags.ts";
import type { Failure } from "../protocol/errors.ts";
import { advice, flag, sentences } from "../protocol/hint.ts";
import { type Environment, ownKeywords, without } from "./layers.ts";
import type { Keywords } from "./libpq/keywords.ts";

const HINT = sentences(
  "The password came from the connection string, which is for another role than the one that you named.",
  advice`Give this role's own with ${flag("password_secret_env", "NAME")}, or give it a connection string of its own.`,
);

/** The refusal of the password in `used`, with its cause if that password was another role's. */
export async function blamingBorrowedPassword(
  refusal: Failure,
  used: Keywords,
  [flags, variables]: readonly [ConnectionFlags, ConnectionFlags],
  env: Environment,
): Promise<Failure> {
  if (!used.password || used.password_command) return refusal;
  const bare = (layer: ConnectionFlags): ConnectionFlags => without(layer, ["user", ...ALTERNATIVES.password]);
  const { user, password } = await ownKeywords(bare(flags), bare(variables), env).catch((): Keywords => ({}));
  return user && user !== used.user && password === used.password ? refusal.with({ hint: HINT }) : refusal;
}
