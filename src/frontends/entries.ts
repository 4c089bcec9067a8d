// The commands as a pipe's codes, MCP's tools and the library's methods see them: one name, and fields that choose.
import * as z from "zod";
import { type Command, isOn } from "../core/command.ts";
import type { FrontEnd } from "../core/inputs.ts";
import { type Origin, type Request, requestOf } from "../core/request.ts";
import { COMMANDS } from "../features/commands.ts";
import { Failure } from "../protocol/errors.ts";
import type { Options } from "../protocol/options.ts";
import { fieldsFor, type InputField, OPTIONS_SHAPE } from "./fields.ts";
import { type Fields, validated } from "./validate.ts";

/** Reads one command's fields. Its schema is built on first use. */
export class CommandReader {
  #fields: readonly InputField[] | undefined;
  #schema: z.ZodType<Fields> | undefined;

  constructor(
    readonly command: Command,
    readonly frontEnd: FrontEnd,
  ) {}

  get fields(): readonly InputField[] {
    this.#fields ??= Object.entries(this.command.inputs ?? {}).flatMap(([name, input]) =>
      fieldsFor(name, input, this.frontEnd),
    );
    return this.#fields;
  }

  /** `fixed` are the inputs that an operator has set. */
  request(origin: Origin, given: Fields, fixed?: Fields): Request {
    this.#schema ??= this.#build();
    const parsed = validated(this.#schema, given);
    const inputs: Record<string, unknown> = { ...fixed };
    let options: Record<string, unknown> | undefined;
    for (const name in parsed) {
      const field = this.fields.find((each) => each.name === name);
      if (!field) options = Object.assign(options ?? {}, { [name]: parsed[name] });
      else if (inputs[field.input] === undefined) inputs[field.input] = parsed[name];
      else throw new Failure("invalid_request", `${name} is another word for ${field.input}: give one`);
    }
    const missing = this.fields.find(({ input, required }) => required && inputs[input] === undefined);
    if (missing) throw new Failure("invalid_request", `${this.title} needs ${missing.input}`);
    return requestOf(origin, this.command, inputs, options as Partial<Options> | undefined);
  }

  get title(): string {
    const { group, name } = this.command;
    return group ? `${group.name} ${name}` : name;
  }

  #build(): z.ZodType<Fields> {
    const own = Object.fromEntries(this.fields.map(({ name, schema }) => [name, schema.optional()]));
    const takes = `${this.title} takes ${[...new Set(this.fields.map(({ name }) => name))].join(", ") || "no fields"}`;
    return z.strictObject(
      { ...(this.frontEnd !== "mcp" && OPTIONS_SHAPE), ...own },
      {
        error: (issue) =>
          issue.code === "unrecognized_keys" ? `${takes}, not ${issue.keys.join(", ").slice(0, 200)}` : undefined,
      },
    );
  }
}

/** A command with its modes, or a group with its actions. */
export interface CommandEntry {
  readonly name: string;
  /** Absent for a group. */
  readonly main?: CommandReader;
  /** By the action, or the mode's flag. */
  readonly variants: ReadonlyMap<string, CommandReader>;
}

export function commandEntries(frontEnd: FrontEnd): ReadonlyMap<string, CommandEntry> {
  const readers = COMMANDS.filter((command) => isOn(frontEnd, command)).map(
    (command) => new CommandReader(command, frontEnd),
  );
  const entryOf = (name: string): [string, CommandEntry] => {
    const main = readers.find(({ command }) => !command.group && command.name === name);
    const variants = readers.filter(({ command }) => (command.group?.name ?? command.modeOf) === name);
    return [name, { name, main, variants: new Map(variants.map((reader) => [reader.command.name, reader])) }];
  };
  return new Map([...new Set(readers.map(({ command }) => command.group?.name ?? command.name))].map(entryOf));
}

/** The command that the fields choose, and the fields that are left for it. */
export function chosen({ main, variants }: CommandEntry, given: Fields): readonly [CommandReader, Fields] {
  if (!main) {
    const { action, ...fields } = given;
    const reader = variants.get(action as string);
    // A client may send every flag of the group, and false asks for nothing.
    const isAsked = ([name, value]: [string, unknown]): boolean =>
      value !== false ||
      ![...variants.values()].some((other) => other !== reader && other.fields.some((field) => field.name === name));
    if (reader) return [reader, Object.fromEntries(Object.entries(fields).filter(isAsked))];
    throw new Failure("invalid_request", `action: expected one of ${[...variants.keys()].join(", ")}`);
  }
  let [reader, fields] = [main, given];
  for (const [flag, mode] of variants) {
    if (!(flag in given)) continue;
    const { [flag]: value, ...rest } = fields;
    if (value != null && typeof value !== "boolean")
      throw new Failure("invalid_request", `${flag}: expected a boolean`);
    if (value && reader !== main)
      throw new Failure("invalid_request", `only one of ${[...variants.keys()].join(", ")} can be set`);
    [reader, fields] = [value ? mode : reader, rest];
  }
  return [reader, fields];
}
