// The commands as the library's methods.
import * as z from "zod";
import type { Command } from "../../core/command.ts";
import type { Request } from "../../core/request.ts";
import { begin, commit, rollback } from "../../core/session-commands.ts";
import { cancelled, errorFrame, Failure } from "../../protocol/errors.ts";
import { type CommandEntry, CommandReader, chosen, commandEntries } from "../entries.ts";
import { type Fields, isObject, validated } from "../validate.ts";
import type { Client, TransactionToken } from "./client.ts";
import { AfpsqlError } from "./error.ts";
import type { CallOptions, Commands, Settings, TransactionOptions } from "./types.ts";
import { encodedParams } from "./values.ts";

const ENTRIES = commandEntries("library");

/** What may stand in place of one statement. It is often a program's input, so it must not carry a permission. */
const statements = z.strictObject({ sql_file: z.unknown().optional(), script: z.unknown().optional() });

/** The names of a method's arguments, before its options. */
function operandsOf({ main }: CommandEntry): readonly string[] {
  if (!main) return ["action"];
  const { inputs = {}, positional = [] } = main.command;
  return "sql_file" in inputs ? ["sql", "params"] : positional;
}

function fieldsFrom(names: readonly string[], args: readonly unknown[]): Fields {
  const { signal: _, ...options } = (args[names.length] ?? {}) as CallOptions & Fields;
  const fields: Record<string, unknown> = options;
  for (const [index, name] of names.entries()) {
    const value = args[index];
    if (value === undefined) continue;
    if (name in fields) throw new Failure("invalid_request", `${name} was given twice`);
    if (name === "sql" && isObject(value)) Object.assign(fields, validated(statements, value));
    else fields[name] = value;
  }
  return fields;
}

/** JavaScript's values as the fields of a pipe's request. */
function asJson(given: Fields, { inputs = {} }: Command): Fields {
  const fields: Record<string, unknown> = { ...given };
  for (const name in given) {
    const [kind, value] = [inputs[name]?.kind, given[name]];
    if (kind === "params" && value !== undefined) fields[name] = encodedParams(value as unknown[]);
    if ((kind === "named" || kind === "json") && value !== undefined) fields[name] = encodedParams([value])[0];
  }
  return fields;
}

function requestFor(client: Client, entry: CommandEntry, args: readonly unknown[], settings: Settings): Request {
  const [reader, fields] = chosen(entry, fieldsFrom(operandsOf(entry), args));
  if ("stream_rows" in fields) throw new Failure("invalid_request", "stream_rows: use stream instead");
  const request = reader.request(client.origin, asJson(fields, reader.command));
  return { ...request, options: { ...settings, ...request.options } };
}

/** `scope` is the transaction that the methods belong to. Its settings are their defaults, and its signal cancels them. */
export function commandMethods(
  client: Client,
  scope?: TransactionToken,
  { signal, ...settings }: CallOptions = {},
): Commands {
  const signalOf = (entry: CommandEntry, args: readonly unknown[]): AbortSignal | undefined => {
    const own = (args[operandsOf(entry).length] as CallOptions | undefined)?.signal;
    return own && signal ? AbortSignal.any([own, signal]) : (own ?? signal);
  };
  const methods = [...ENTRIES].map(([name, entry]) => [
    name,
    (...args: unknown[]) => client.call(() => requestFor(client, entry, args, settings), signalOf(entry, args), scope),
  ]);
  const query = ENTRIES.get("query") as CommandEntry;
  const streamed = (args: readonly unknown[]): Request => {
    const request = requestFor(client, query, args, settings);
    const { name, modeOf } = request.command;
    if (modeOf) throw new Failure("invalid_request", `${name} has no rows to stream: call it as a method`);
    return request;
  };
  const stream = (...args: unknown[]): unknown => client.stream(() => streamed(args), signalOf(query, args), scope);
  return { ...Object.fromEntries(methods), stream };
}

export function transaction<T>(
  client: Client,
  work: (transaction: Commands) => Promise<T>,
  { signal, permission = client.defaults.permission, isolation, read_only, ...settings }: TransactionOptions,
): Promise<T> {
  return client.exclusively(async (scope) => {
    const send = (command: Command, fields: Fields = {}, cancel?: AbortSignal): Promise<unknown> =>
      client.call(() => new CommandReader(command, "library").request(client.origin, fields), cancel, scope);
    let result: T;
    try {
      await send(begin, { permission, isolation, read_only, ...settings }, signal);
      result = await work(commandMethods(client, scope, { ...settings, signal }));
      if (signal?.aborted) throw new AfpsqlError(errorFrame(cancelled()));
    } catch (error) {
      await client.endStream();
      // It fails only if the transaction never began.
      await send(rollback).catch(() => {});
      throw error;
    }
    await client.endStream();
    await send(commit, settings);
    return result;
  });
}
