// Frames for a reader that pays for each token, and may see only the start of a long one.
import type { Frame } from "../protocol/frames.ts";
import { encodeJson, parseJson } from "../protocol/json.ts";
import { RawJson } from "../protocol/raw-json.ts";

export const BRIEF_BYTES = 32_768;
/** What a frame may hold beside its rows. */
const MARGIN_BYTES = 2768;
/** Neither a string nor a list is cut below this, however large the frame stays. */
const LEAST_ITEMS = 4;
const CHARACTERS_AN_ITEM = 32;

type Members = Readonly<Record<string, unknown>>;

const isRecord = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof RawJson);

/** Puts what was cut, and how to get the rest, ahead of the rows. */
export function cutsFirst<F extends Frame>(frame: F): F {
  const ahead = (members: Members): Members => {
    const { code, truncated, truncated_at_rows, truncated_at_bytes, stopped, cut, remaining, hint } = members;
    if (!truncated && !cut && !remaining) return members;
    return { code, truncated, truncated_at_rows, truncated_at_bytes, stopped, cut, remaining, hint, ...members };
  };
  const { detail } = frame as Members;
  return ahead(isRecord(detail) ? { ...frame, detail: ahead(detail) } : (frame as Members)) as F;
}

/**
 * The caps bound only rows, and a message, a notice or a diff can be of any size. Long strings and lists are cut until
 * the frame fits, and `cut` names them. A result's rows and columns stay whole, so that no value in them is altered.
 */
export function fitted(frame: Frame, rowBytes: number): { readonly frame: Frame; readonly text: string } {
  const budget = Math.max(BRIEF_BYTES, rowBytes + MARGIN_BYTES);
  let fit = { frame, text: encodeJson(frame) };
  if (Buffer.byteLength(fit.text) <= budget || frame.code === "result_rows") return fit;
  const { rows, columns, ...others } = frame as Frame & { readonly rows?: unknown; readonly columns?: unknown };
  const isResult = frame.code === "result";
  const cuttable = isResult ? others : frame;
  for (let items = 1024; items >= LEAST_ITEMS && Buffer.byteLength(fit.text) > budget; items /= 2) {
    const cut = new Set<string>();
    const kept = shortened(cuttable, items, "", cut) as object;
    if (cut.size === 0) continue;
    const shorter = cutsFirst({ ...frame, ...kept, cut: [...cut] });
    fit = { frame: shorter, text: encodeJson(shorter) };
  }
  return fit;
}

function shortened(value: unknown, items: number, path: string, cut: Set<string>): unknown {
  const characters = items * CHARACTERS_AN_ITEM;
  if (typeof value === "string" && value.length > characters) {
    cut.add(path);
    return `${value.slice(0, characters).toWellFormed()}… (${value.length - characters} more characters)`;
  }
  if (value instanceof RawJson && value.source.length > characters) {
    const parsed = parseJson(value.toString());
    return parsed instanceof RawJson ? value : shortened(parsed, items, path, cut);
  }
  if (Array.isArray(value)) {
    if (value.length > items) cut.add(path);
    return value.slice(0, items).map((item) => shortened(item, items, path, cut));
  }
  if (!isRecord(value)) return value;
  const members = Object.entries(value);
  return Object.fromEntries(
    members.map(([key, member]) => [key, shortened(member, items, `${path}${path && "."}${key}`, cut)]),
  );
}
