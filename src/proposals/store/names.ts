// What may stand for a record: its id, a reply that holds the id, or a file with such a reply or a copy of the record.

import { existsSync } from "node:fs";
import { SERIAL } from "../../core/inputs.ts";
import { Failure } from "../../protocol/errors.ts";
import { readRecordFile } from "./files.ts";
import { type IdKind, isId, kindOfId } from "./records.ts";

export interface NamedRecord {
  readonly kind: IdKind;
  readonly id: string;
  /** If the name is the path of a copy. Its id is as yet unchecked. */
  readonly copy?: { readonly path: string; readonly text: string };
}

/** Undefined if the text is not that of a sealed record. */
export function idInCopy(text: string): string | undefined {
  return /^\s*\{\s*"afpsql"\s*:/.test(text) ? (/"id"\s*:\s*"(\w+)"/.exec(text)?.[1] ?? "") : undefined;
}

/** `kinds` are those that will do, the best first. */
export function recordNamed(name: string, kinds: readonly [IdKind, ...IdKind[]]): NamedRecord {
  const [kind] = kinds;
  const byId = (id: string): NamedRecord => ({ kind: kinds.includes(kindOfId(id)) ? kindOfId(id) : kind, id });
  if (isId(name)) return byId(name);
  if (/^\s*\{/.test(name)) return inReplies(name, kinds, "the reply");
  refuseMissingFile(name);
  if (!existsSync(name)) return { kind, id: name };
  const text = readRecordFile(kind, name, name);
  const id = idInCopy(text);
  return id === undefined ? inReplies(text, kinds, name) : { ...byId(id), copy: { path: name, text } };
}

/** The number of a gate's proposal, given as it is or by a saved reply. */
export function serialNamed(name: string): string {
  const isJson = /^\s*\{/.test(name);
  if (!isJson) refuseMissingFile(name);
  if (SERIAL.test(name) || !(isJson || existsSync(name))) return name;
  const frames = framesIn(isJson ? name : readRecordFile("reply", name, name)) ?? [];
  const numbers = new Set(frames.map((frame) => String(frame?.proposal)).filter((text) => SERIAL.test(text)));
  if (numbers.size === 1) return [...numbers][0] as string;
  throw new Failure(
    "invalid_request",
    `${isJson ? "the reply" : name} names ${numbers.size} of a gate's proposals, not one`,
  );
}

/** A name without a folder or an extension is more likely a mistyped id. */
function refuseMissingFile(name: string): void {
  if (!/[/\\]|\.[a-z]\w*$/i.test(name) || existsSync(name)) return;
  throw new Failure("invalid_request", `there is no file ${name}`, { hint: "Check the path, or give an id." });
}

/** One JSON value, or one on each line, as a pipe writes them. */
function framesIn(text: string): (Readonly<Record<string, unknown>> | null)[] | undefined {
  for (const parts of [[text], text.split("\n").filter((line) => line.trim())]) {
    try {
      return parts.map((part) => JSON.parse(part));
    } catch {}
  }
  return undefined;
}

function inReplies(text: string, kinds: readonly IdKind[], what: string): NamedRecord {
  const refuse = (why: string): Failure =>
    new Failure("invalid_request", `${what} ${why}`, {
      hint: "Nothing was written. Give an id, or one reply as JSON.",
    });
  const wanted = kinds.join(" or ");
  const frames = framesIn(text);
  if (!frames?.length) throw refuse(`is damaged, or is not an afpsql ${wanted}`);
  for (const kind of kinds) {
    const ids = new Set(frames.map((frame) => frame?.[kind]).filter((id) => typeof id === "string" && isId(id)));
    if (ids.size > 1) throw refuse(`names ${ids.size} ${kind}s`);
    if (ids.size === 1) return { kind, id: [...ids][0] as string };
  }
  throw refuse(`is not an afpsql ${wanted}, and names none`);
}
