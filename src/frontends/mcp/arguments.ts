// From arguments as models and their clients send them, to those that a tool declares.

import { meantAmong } from "../../catalog/nearest.ts";
import { isOn } from "../../core/command.ts";
import { OPTION_INPUTS } from "../../core/options.ts";
import { COMMANDS } from "../../features/commands.ts";
import { FLAG_NAMES } from "../../protocol/connection-flags.ts";
import { Failure } from "../../protocol/errors.ts";
import { checkNesting, parseJson } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";
import { type Fields, isObject } from "../validate.ts";
import { type PortableSchema, portableSchema } from "./schema.ts";
import type { Tool } from "./tools.ts";

/** Clients add these to every tool for their own use. */
export const CLIENTS_OWN = /^(_.*|wait_?for_?previous(_?tools)?|tool_?(action|summary|call_?id))$/i;

/** A caller who gives one of these expects an effect, which no argument of a tool has. */
const OUT_OF_REACH = [
  ...FLAG_NAMES,
  ...Object.keys(OPTION_INPUTS),
  ...COMMANDS.filter((command) => isOn("mcp", command)).flatMap(({ inputs = {} }) => Object.keys(inputs)),
  ...["options", "database", "table", "file", "session", "limit", "top", "offset"],
  ...["parameters", "arguments", "args", "values", "bindings"],
];

export interface ToolArguments {
  readonly fields: Fields;
  /** The names of those that mean nothing here. */
  readonly ignored: readonly string[];
}

export class ArgumentReader {
  /** Each is built when its tool is first called. */
  readonly #schemas = new Map<Tool, PortableSchema>();
  /** The names that mean something to afpsql, if not to the tool that is called. */
  readonly #meaningful: ReadonlySet<string>;

  constructor(tools: readonly Tool[]) {
    this.#meaningful = new Set([...OUT_OF_REACH, ...tools.flatMap((tool) => Object.keys(tool.input.shape))].map(plain));
  }

  read(tool: Tool, given: Fields): ToolArguments {
    const schema = this.#schemas.get(tool) ?? portableSchema(tool.input);
    this.#schemas.set(tool, schema);
    const { properties = {}, required = [] } = schema;
    const fields: Record<string, unknown> = {};
    const ignored: string[] = [];
    for (const name in given) {
      if (Object.hasOwn(properties, name)) {
        const value = unquoted(given[name], properties[name] as PortableSchema, name);
        if (required.includes(name) || !isFiller(value)) fields[name] = value;
      } else if (!CLIENTS_OWN.test(name) && this.#isIgnored(name, given[name], tool)) ignored.push(name);
    }
    return { fields, ignored };
  }

  /** Throws where a call without the argument may not be the call that was meant. False if it was empty anyway. */
  #isIgnored(name: string, value: unknown, tool: Tool): boolean {
    const own = Object.keys(tool.input.shape);
    const meant = meantAmong(name, [...own, "profile"]);
    if (!meant && isEmpty(value)) return false;
    if (!meant && tool.annotations.readOnlyHint && !this.#meaningful.has(plain(name))) return true;
    throw new Failure("invalid_request", `${tool.name} has no argument ${JSON.stringify(name.slice(0, 40))}`, {
      hint: meant ? `Did you mean ${meant}?` : `It takes ${own.join(", ")}.`,
    });
  }
}

const plain = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");

export function isEmpty(value: unknown): boolean {
  if (typeof value === "string") return value.trim() === "";
  if (Array.isArray(value)) return value.length === 0;
  return value == null || (isObject(value) && Object.keys(value).length === 0);
}

/**
 * In strict mode a model must give every argument, and fills in those that it doesn't want. So no optional argument
 * may give zero or false a meaning of its own.
 */
export function isFiller(value: unknown): boolean {
  return isEmpty(value) || value === false || (value instanceof RawJson && Number(value.source) === 0);
}

/** Some clients send a list, a number or a boolean as a string that holds its JSON. */
function unquoted(value: unknown, { type }: PortableSchema, name: string): unknown {
  if (typeof value !== "string" || type === "string") return value;
  checkNesting(value, name);
  try {
    return parseJson(value);
  } catch {
    return value;
  }
}
