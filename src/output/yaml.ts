import { type ScalarTag, stringify } from "yaml";
import { encodeJson, parseJson, slicesOf } from "../protocol/json.ts";
import { RawJson } from "../protocol/raw-json.ts";
import type { Renderer } from "./renderer.ts";
import { printable } from "./terminal.ts";

/** JSON allows these in a string; YAML forbids them or takes them for line breaks. */
const NOT_YAML = /[\x7f-\x9f\u2028\u2029]/g;

const exactNumber: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: (value) => value instanceof RawJson,
  resolve: (digits) => new RawJson(digits),
  // YAML 1.1 readers take `1e+30` for a string unless it has a point.
  stringify: ({ value }) => String(value).replace(/^(-?\d+)(?=e[+-])/, "$1.0"),
};

const SLICE_LENGTH = 65_536;

export const renderYaml: Renderer = (frame) => {
  const fields = Object.entries(frame).filter(([, value]) => value !== undefined);
  const parts = fields.flatMap(([key, value]) => {
    const json = encodeJson(value);
    return (json.startsWith("[") ? slicesOf(json, SLICE_LENGTH) : [json]).map((slice, index) => {
      const text = yamlOf({ [key]: parseJson(slice) });
      // A later slice of a list goes on without the key.
      return index === 0 ? text : text.slice(text.indexOf("\n") + 1);
    });
  });
  return `---\n${parts.join("")}`;
};

function yamlOf(fields: object): string {
  const text = stringify(fields, {
    customTags: (tags) => [exactNumber, ...tags],
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    doubleQuotedAsJSON: true,
    // Also quotes the keys, such as `on` and `n`, that a YAML 1.1 reader takes for booleans.
    compat: "yaml-1.1",
    lineWidth: 0,
  });
  return text.replace(NOT_YAML, printable);
}
