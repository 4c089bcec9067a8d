// The client's side of a statement: where a COPY's data comes from, and where its bytes or a result's rows go.
import { join } from "node:path";
import type { Context } from "../../core/context.ts";
import type { Stdio } from "../../core/outlet.ts";
import type { CopySource, Statement } from "../../db/statement.ts";
import { Failure } from "../../protocol/errors.ts";
import { advice, anyOf, flag, sentences } from "../../protocol/hint.ts";
import type { ScriptStatement } from "../../sql/files/statements.ts";

export type Copying = Pick<ScriptStatement, "traits" | "copy">;

/** Takes stdout for data, if rows were asked for in a format or one of the statements copies to it. */
export async function withStdout(context: Context, statements: readonly Copying[]): Promise<Context> {
  const { stdio } = context.caller;
  const copies = ({ traits, copy }: Copying): boolean => traits.copy?.direction === "out" && !(copy && "file" in copy);
  if (context.outlet || !stdio || !(stdio.format || statements.some(copies))) return context;
  const { outletTo } = await import("../export/outlet.ts");
  const { format, isHeadless } = stdio;
  return { ...context, outlet: outletTo(stdio.takeOutput(), { format, isHeadless, numbers: context.options.numbers }) };
}

/** Throws for a COPY that this caller can't feed or take. */
export function checkCopy({ traits, copy }: Copying, { caller, outlet }: Context): void {
  if (traits.copy?.direction === "in" && !copy && !caller.stdio) {
    throw new Failure("invalid_request", "COPY FROM STDIN has no data here", {
      hint: advice`Send it in ${anyOf(flag("script"), flag("sql_file"))}, with its data in the lines after it and then a line that holds only \\.`,
    });
  }
  if (traits.copy?.direction === "out" && traits.copy.isBinary && !outlet) {
    throw new Failure("invalid_request", "a frame can't hold the bytes of a binary COPY", {
      hint: sentences("Use FORMAT csv.", advice`To write them to a file, add ${flag("out", "FILE")}.`),
    });
  }
}

/** What a statement needs in order to be sent, if it is a COPY to or from the client. */
export function copyEnds(statement: Copying, context: Context): Pick<Statement, "copyFrom" | "copyTo"> | undefined {
  const direction = statement.traits.copy?.direction;
  if (!direction) return undefined;
  return direction === "in" ? { copyFrom: sourceOf(statement, context) } : { copyTo: context.outlet?.bytes() };
}

function sourceOf({ copy }: Copying, { caller }: Context): CopySource {
  if (copy && "data" in copy) {
    return async function* () {
      yield* (await import("../../sql/files/large-file.ts")).bytesOf(copy.data);
    };
  }
  if (!(copy && "file" in copy)) return () => (caller.stdio as Stdio).takeInput();
  return async function* () {
    const { fileFailure, openToRead } = await import("../../core/files.ts");
    const file = await openToRead(caller, withHome(copy.file, caller.env));
    try {
      yield* file.createReadStream();
    } catch (error) {
      throw fileFailure(`read ${copy.file}`, error);
    }
  };
}

/** No shell has expanded the `~` in a file name of `\copy`. */
export const withHome = (path: string, { HOME }: Context["caller"]["env"]): string =>
  HOME && path.startsWith("~/") ? join(HOME, path.slice(2)) : path;
