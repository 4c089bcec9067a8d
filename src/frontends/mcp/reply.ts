import type { CallToolResult } from "@modelcontextprotocol/server";
import { BRIEF_BYTES, fitted } from "../../output/brief.ts";
import { type Frame, isError } from "../../protocol/frames.ts";
import { encodeJson } from "../../protocol/json.ts";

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
    if (this.#bytes[kind] <= BRIEF_BYTES / 3) this.#kept.push(shown);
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
  const { text } = fitted({ ...forModel(frame), ignored_arguments, ...earlier?.fields } as Frame, rowBytes);
  return { content: [{ type: "text", text }], isError: isError(frame) || earlier?.hasError === true };
}
