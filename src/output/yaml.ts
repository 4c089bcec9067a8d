import { type ScalarTag, stringify } from "yaml";
import { encodeJson, parseJson } from "../protocol/json.ts";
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

export const renderYaml: Renderer = (frame) => {
  const text = stringify(parseJson(encodeJson(frame)), {
    customTags: (tags) => [exactNumber, ...tags],
    defaultStringType: "QUOTE_DOUBLE",
    defaultKeyType: "PLAIN",
    doubleQuotedAsJSON: true,
    // Also quotes the keys, such as `on` and `n`, that a YAML 1.1 reader takes for booleans.
    compat: "yaml-1.1",
    lineWidth: 0,
  });
  return `---\n${text.replace(NOT_YAML, printable)}`;
};
