// From a request as a front end made it, to the one that a server gets. Files are read here, or refused.

import { wordsOf } from "../../core/command.ts";
import type { Call } from "../../core/host.ts";
import { flagOf, type Input } from "../../core/inputs.ts";
import { forbidden } from "../../core/principal.ts";
import type { Request, Values } from "../../core/request.ts";
import { type ConnectionFlags, connectionFlag, given } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import { isWritePermission, type Options, overlay } from "../../protocol/options.ts";
import type { SqlFile } from "../../protocol/sql-source.ts";
import type { WireRequest } from "./wire.ts";

export async function wireRequestOf(request: Request, call: Call, flags: ConnectionFlags): Promise<WireRequest> {
  const { command, caller } = request;
  const stray = given(flags).find((name) => name !== "profile" && name !== "keep_open");
  if (stray) {
    throw forbidden(`${connectionFlag(stray)} can't be used through a server`, {
      hint: "The connection and its rules are the operator's. A caller names only a profile.",
    });
  }
  const options = overlay<Partial<Options>>({}, call.defaults, request.options);
  if (caller.readOnly && isWritePermission(options.permission)) {
    throw new Failure("invalid_request", "afpsql-readonly refuses every write permission");
  }
  return {
    command: wordsOf(command),
    profile: flags.profile ?? (caller.env.AFPSQL_PROFILE || undefined),
    inputs: await inputsToSend(request),
    options,
    built_in: call.builtIn,
    front_end: caller.frontEnd as WireRequest["front_end"],
    reads_only: call.readsOnly,
    read_only_client: caller.readOnly,
    stdio: caller.stdio && { format: caller.stdio.format, isHeadless: caller.stdio.isHeadless },
  };
}

/** Without the defaults, since the operator may have set others. */
async function inputsToSend({ command, given: values }: Request): Promise<Values> {
  const sent: Record<string, unknown> = {};
  for (const [name, input] of Object.entries(command.inputs ?? {})) {
    const value = values[name];
    if (value === undefined) continue;
    if (input.kind === "policy") throw forbidden(`only the server's operator can set ${flagOf(name, input)}`);
    if (input.kind === "files" && (value as SqlFile[]).some(({ text }) => text.includes("\0"))) {
      throw new Failure("invalid_request", "the file holds a NUL character, or is too large to send to a server");
    }
    sent[name] = input.kind === "record" ? await idOf(value as string, name, input) : value;
  }
  return sent;
}

/** The id in a saved reply or a copy. The server has the record itself. */
async function idOf(text: string, name: string, { alias }: Input): Promise<string> {
  const { recordNamed } = await import("../../proposals/store/names.ts");
  return recordNamed(text, alias || name === "receipt" ? ["receipt", "proposal"] : ["proposal"]).id;
}
