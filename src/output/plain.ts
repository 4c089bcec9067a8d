import { encodeJson, type Json, parseJson } from "../protocol/json.ts";
import { RawJson } from "../protocol/raw-json.ts";
import type { Renderer } from "./renderer.ts";
import { printable } from "./terminal.ts";

/** One line of `key=value` pairs. Nested values get dotted keys: `rows.0.name=Ada`. */
export const renderPlain: Renderer = (frame) => `${[...pairs("", parseJson(encodeJson(frame)))].join(" ")}\n`;

function* pairs(path: string, value: Json): Generator<string> {
  const members =
    typeof value === "object" && value !== null && !(value instanceof RawJson) ? Object.entries(value) : [];
  if (members.length === 0) yield `${path}=${typeof value === "string" ? word(value) : encodeJson(value)}`;
  for (const [key, member] of members)
    yield* pairs(`${path}${path && "."}${word(key, /[.\s"=\\]|^$/)}`, member as Json);
}

/** Quoted as JSON where it could be misread: as several pairs, or as a null. */
function word(text: string, ambiguous: RegExp = /[\s"=\\]|^(null|\[\]|\{\}|)$/): string {
  return ambiguous.test(text) || printable(text) !== text ? printable(JSON.stringify(text)) : text;
}
