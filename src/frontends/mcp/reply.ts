import type { CallToolResult } from "@modelcontextprotocol/server";
import { type Frame, isError } from "../../protocol/frames.ts";
import { encodeJson, parseJson } from "../../protocol/json.ts";
import { isObject } from "../validate.ts";

const REPLY_BYTES = 32_768;
/** What a reply may hold beside its rows. */
const MARGIN_BYTES = 2768;
/** Neither a string nor a list is cut below this, however large the reply stays. */
const LEAST_ITEMS = 4;
const CHARACTERS_AN_ITEM = 32;

const forModel = (frame: Frame): Frame => ({ ...frame, trace: undefined });

/** The frames before the terminal one, such as those of a script's other statements, as far as a reply has room. */
export class EarlierFrames {
  hasError = false;
  readonly #kept: Frame[] = [];
  #leftOut = 0;
  readonly #bytes = { errors: 0, others: 0 };

  /** Errors have room of their own, so that many results can't hide one. */
  readonly add = (frame: Frame): undefined => {
    const kind = isError(frame) ? "errors" : "others";
    const shown = forModel(frame);
    this.hasError ||= isError(frame);
    this.#bytes[kind] += Buffer.byteLength(encodeJson(shown));
    if (this.#bytes[kind] <= REPLY_BYTES / 3) this.#kept.push(shown);
    else this.#leftOut++;
  };

  get fields(): object {
    return { earlier: this.#kept.length > 0 ? this.#kept : undefined, earlier_left_out: this.#leftOut || undefined };
  }
}

/** The frame goes as text. As `structuredContent` it would cost twice the tokens, and clients would round its numbers. */
export function replyOf(
  frame: Frame,
  rowBytes = 0,
  ignored: readonly string[] = [],
  earlier?: EarlierFrames,
): CallToolResult {
  const ignored_arguments = ignored.length > 0 ? ignored : undefined;
  const text = fitted(
    { ...forModel(frame), ignored_arguments, ...earlier?.fields } as Frame,
    Math.max(REPLY_BYTES, rowBytes + MARGIN_BYTES),
  );
  return { content: [{ type: "text", text }], isError: isError(frame) || earlier?.hasError === true };
}

/**
 * The caps bound only rows, and a message, a notice or a diff can be of any size. Long strings and lists are cut until
 * the frame fits, and `cut` names them. A result's rows and columns stay whole, so that no value in them is altered.
 */
function fitted(frame: Frame, budget: number): string {
  let text = encodeJson(frame);
  if (Buffer.byteLength(text) <= budget) return text;
  const { rows, columns, ...others } = frame as Frame & { readonly rows?: unknown; readonly columns?: unknown };
  const isResult = frame.code === "result";
  const cuttable = parseJson(encodeJson(isResult ? others : frame));
  for (let items = 1024; items >= LEAST_ITEMS && Buffer.byteLength(text) > budget; items /= 2) {
    const cut = new Set<string>();
    const kept = shortened(cuttable, items, "", cut) as object;
    if (cut.size > 0) text = encodeJson({ ...(isResult && frame), ...kept, cut: [...cut] });
  }
  return text;
}

function shortened(value: unknown, items: number, path: string, cut: Set<string>): unknown {
  const characters = items * CHARACTERS_AN_ITEM;
  if (typeof value === "string" && value.length > characters) {
    cut.add(path);
    return `${value.slice(0, characters).toWellFormed()}… (${value.length - characters} more characters)`;
  }
  if (Array.isArray(value)) {
    if (value.length > items) cut.add(path);
    return value.slice(0, items).map((item) => shortened(item, items, path, cut));
  }
  if (!isObject(value)) return value;
  const members = Object.entries(value);
  return Object.fromEntries(
    members.map(([key, member]) => [key, shortened(member, items, `${path}${path && "."}${key}`, cut)]),
  );
}
