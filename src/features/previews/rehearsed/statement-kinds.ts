import type { Node } from "libpg-query";
import { advice, anyOf, flag } from "../../../protocol/hint.ts";
import { kindOf, nodesOf } from "../../../sql/parser.ts";
import { isOtherKind, isSelectInto } from "../../../sql/row-statements.ts";
import type { ChangeStatement } from "../change-sets/statements.ts";
import { unsupported } from "../refusals.ts";

const MAY_WRITE = /^((Insert|Update|Delete|Merge|Call)Stmt|FuncCall)$/;

export const mayWriteRows = (node: Node): boolean =>
  [node, ...nodesOf(node)].some((each) => Object.keys(each).some((kind) => MAY_WRITE.test(kind)));

/** As in "an ALTER TABLE". */
function spokenKind(node: Node): string {
  if (isSelectInto(node)) return "a SELECT INTO";
  const words = kindOf(node)
    .replace(/Stmt$/, "")
    .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
    .toUpperCase();
  return `${/^[AEIOU]/.test(words) ? "an" : "a"} ${words}`;
}

export async function refuseOtherKinds(statements: readonly ChangeStatement[]): Promise<void> {
  for (const { node, fail } of statements) {
    if (!isOtherKind(node)) continue;
    await fail(
      unsupported(
        `only INSERT, UPDATE, DELETE, MERGE and calls can be previewed, and this is ${spokenKind(node)} statement`,
      ).with({
        hint: advice`Use ${anyOf(flag("dry_run"), flag("rehearse"))} to try another kind of statement.`,
      }),
    );
  }
}
