import { existsSync, statSync } from "node:fs";
import { advice, flag, type Hint } from "../../protocol/hint.ts";
import { readTextFile } from "../../protocol/text.ts";
import { connectFailed } from "../failures.ts";
import { allowsOthers } from "../files.ts";

/** Host, port, database, user and password. A backslash escapes the next character. */
const LINE = new RegExp(`^(?!#)${Array(5).fill(String.raw`((?:[^:\\]|\\.|\\$)*)`).join(":")}`, "s");

const unescaped = (field: string): string => field.replace(/\\(.)/gs, "$1");

/** The password on the first line that fits. Each of `wanted` lists what one field may say, in the file's order. */
export async function passwordFromFile(path: string, wanted: readonly (readonly string[])[]): Promise<string> {
  const missing = (hint: Hint): Error =>
    connectFailed("password", "the server asks for a password, and none is given", hint);
  const give = advice`Give it in the connection string, with ${flag("password_secret_env", "NAME")}, or in ${path || "PGPASSFILE"}.`;
  const file = existsSync(path) ? statSync(path) : undefined;
  if (!file?.isFile()) throw missing(give);
  if (allowsOthers(file.mode, 0o077))
    throw missing(`${path} is ignored because others have access to it: chmod 0600 it.`);
  for (const line of (await readTextFile(path)).split(/\r\n?|\n/)) {
    const fields = LINE.exec(line)?.slice(1) ?? [];
    const password = fields.pop();
    if (password === undefined) continue;
    if (!fields.every((field, index) => field === "*" || wanted[index]?.includes(unescaped(field)))) continue;
    if (password) return unescaped(password);
    break;
  }
  throw missing(give);
}
