// Keeps a rehearsal from doing what its rollback wouldn't take back. It follows views and functions as the read guard does.
import type { TransactionScope } from "../../../db/statement.ts";
import { Judge } from "../../../reach/judge.ts";
import { type Objection, objectionTo, trusting } from "../../../reach/objections.ts";
import type { Reach } from "../../../reach/reach.ts";
import { Refusal, type Wording } from "../../../reach/screen.ts";
import type { ChangeStatement } from "../change-sets/statements.ts";

const REHEARSAL: Wording = {
  refusal: "a rehearsal is rolled back, but this statement would do more:",
  remedy: "Nothing has run.",
};

/** A read may not do these, but a rollback undoes them. */
const UNDONE = /^(pg_notify|notify|lock)$/;

/** Gives the refusal of the first statement that has one. */
export async function lastingEffectIn(
  tx: TransactionScope,
  statements: readonly ChangeStatement[],
  trusted: readonly string[] = [],
): Promise<Refusal | undefined> {
  const verdicts = await new Judge(trusted).look(
    tx,
    statements.map(({ sql }) => ({ sql })),
  );
  const objections = verdicts.map(({ reach }) => {
    const calls = reach.calls.filter(({ name }) => !UNDONE.test(name));
    const commands = reach.commands.filter(({ word }) => !UNDONE.test(word));
    return objectionTo({ ...reach, calls, commands }, trusting(trusted)) ?? ownObjection(reach);
  });
  const index = objections.findIndex(Boolean);
  return index < 0 ? undefined : new Refusal(objections[index] as Objection, REHEARSAL, index);
}

/** To a read, these are errors or are rolled back. */
function ownObjection({ calls }: Reach): Objection | undefined {
  if (calls.some(({ name }) => name === "setval")) return { path: ["setval()"], why: "moves a sequence for good" };
  if (!calls.some(({ name, from }) => name === "set_config" && !from)) return undefined;
  return { path: ["set_config()"], why: "changes the settings under which the change is applied" };
}
