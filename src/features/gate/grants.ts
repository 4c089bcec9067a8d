// Gives an agent's executor privileges on tables, with the schemas and sequences that they need.
import type { Context } from "../../core/context.ts";
import { type Reply, rowsOf, type TransactionScope } from "../../db/statement.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { parseOne } from "../../sql/classify.ts";
import { as } from "../../sql/parser.ts";
import { ident } from "../../sql/quote.ts";
import { gateClient } from "./client.ts";
import { type GateFrame, gateFrame, type SettingReplies } from "./frames.ts";

const NOT_GRANTED = "01007";

const NEEDED = `with granted as (
    select c.oid, relnamespace from pg_class c
    where $1::name = any (select pg_get_userbyid(grantee) from aclexplode(relacl))
      or c.oid in (select attrelid from pg_attribute, aclexplode(attacl) where pg_get_userbyid(grantee) = $1::name)
  )
  select format('usage on schema %I', nspname) as privilege from pg_namespace
  where oid in (select relnamespace from granted) and not has_schema_privilege($1::name, oid, 'usage')
  union
  select format('usage on sequence %s.%I', s.relnamespace::regnamespace, s.relname)
  from granted g join pg_attrdef d on d.adrelid = g.oid
    join pg_depend on classid = 'pg_attrdef'::regclass and objid = d.oid and refclassid = 'pg_class'::regclass
    join pg_class s on s.oid = refobjid and s.relkind = 'S'
  where has_any_column_privilege($1::name, g.oid, 'insert, update')
  order by 1`;

type Registered = SettingReplies["register_agent"] & { readonly granted?: readonly string[] };

/** All of it is kept, or none. */
export async function registerAgent(
  { grant = [], ...inputs }: { readonly grant?: readonly string[] },
  context: Context,
): Promise<GateFrame<Registered>> {
  for (const privileges of grant) await checkPrivileges(privileges);
  const args = Object.fromEntries(Object.entries(inputs).map(([input, value]) => [`p_${input}`, value as string]));
  let granted: string[] | undefined;
  const reply = await gateClient(context, "administrator").write("register_agent", args, async (tx, { executor }) => {
    if (grant.length > 0) granted = await give(tx, grant, executor);
  });
  return gateFrame("register_agent", { ...reply, granted });
}

const grantOf = (privileges: string, role: string): string => `grant ${privileges}\nto ${ident(role)}`;

async function checkPrivileges(privileges: string): Promise<void> {
  const statement = await parseOne(grantOf(privileges, "agent")).then(
    (node) => as("GrantStmt", node),
    () => undefined,
  );
  if (statement?.objtype === "OBJECT_TABLE" && statement.grantees?.length === 1) return;
  throw new Failure("invalid_request", "a grant is privileges, then ON, then tables", {
    hint: advice`For example ${flag("grant", "'select, update on orders, order_items'")}.`,
  });
}

async function give(tx: TransactionScope, asked: readonly string[], executor: string): Promise<string[]> {
  const grant = async (list: readonly string[]): Promise<void> =>
    refuseWithheld(await tx.send(list.map((privileges) => ({ sql: grantOf(privileges, executor) }))));
  await grant(asked);
  const [reply] = await tx.send([{ sql: NEEDED, params: [executor], own: true }]);
  const needed = rowsOf<{ privilege: string }>(reply).map(({ privilege }) => privilege);
  await grant(needed);
  return [...asked, ...needed];
}

/** PostgreSQL only warns when a role may not pass a privilege on. */
function refuseWithheld(replies: readonly Reply[]): void {
  const withheld = replies.flatMap(({ notices }) => notices).find(({ sqlstate }) => sqlstate === NOT_GRANTED);
  if (withheld)
    throw new Failure("invalid_request", withheld.message, {
      hint: "The agent was not registered. Connect as the tables' owner.",
    });
}
