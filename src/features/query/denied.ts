// What to do about a statement that the server refused for want of a permission or a privilege.
import { type Context, writePermission } from "../../core/context.ts";
import { READ_ONLY_TRANSACTION, type SqlError } from "../../protocol/errors.ts";
import { advice, commandLine, firstOf, flag, type Hint, sentences, spell } from "../../protocol/hint.ts";

export async function withWayIn(error: SqlError, context: Context): Promise<SqlError> {
  const hint = (await isGateAgent(context)) ? THROUGH_THE_GATE : forWrite(error, context);
  return hint ? error.with({ hint: spell(sentences(error.fields.hint, hint), context.caller.spelling) }) : error;
}

const THROUGH_THE_GATE = firstOf(
  advice`This login is an agent of the gate, and reaches tables only through it: ${commandLine("gate propose-and-commit --sql SQL --intent TEXT")}`,
  "This login reaches tables only through the gate. Send reads and writes with its propose_and_commit.",
);

function forWrite({ fields }: SqlError, context: Context): Hint | undefined {
  if (fields.sqlstate !== READ_ONLY_TRANSACTION || context.guard.access !== "read" || context.session.transaction)
    return undefined;
  const { ceiling, policy } = context.destination;
  return sentences(
    advice`To see the rows that it would change: ${commandLine("preview --sql SQL")}.`,
    ceiling !== "read" && !policy && advice`To run it as it is, add ${flag("permission", writePermission(context))}.`,
  );
}

/** Each agent is granted the verbs of the gate by name. */
async function isGateAgent({ session, guard }: Context): Promise<boolean> {
  const read = { ...guard, access: "read" } as const;
  const [found] = await session.run(read, [{ sql: MAY_ASK, own: true }]);
  return found.rowCount > 0;
}

const MAY_ASK = `select from pg_proc p join pg_namespace n on n.oid = pronamespace, aclexplode(proacl) acl
  where nspname = 'agent_gate' and proname = 'whoami' and grantee <> proowner and pg_get_userbyid(grantee) = session_user`;
