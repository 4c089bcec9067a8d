// Advice that goes with a frame. It refers to flags and commands, and each front end spells them for its own caller.
import { connectionFlag, FLAG_KINDS, type FlagName } from "./connection-flags.ts";

/** Plain text is a hint too, if it names no flag or command. */
export type Hint =
  | string
  | { readonly flag: string; readonly value?: string }
  | { readonly command: string }
  | { readonly shellOnly: string }
  | { readonly byRequests: string; readonly byCallback: string }
  | { readonly all: readonly Hint[] }
  | { readonly some: readonly Hint[]; readonly separator: string }
  | { readonly first: readonly Hint[] };

type Maybe = Hint | false | undefined;

/** Left out whole if the caller can't follow a part of it: advice`Raise ${flag("max_rows")}.` */
export function advice(texts: TemplateStringsArray, ...parts: readonly (Hint | number)[]): Hint {
  const all = texts.flatMap((text, index) => [text, parts[index] ?? ""]);
  return { all: all.map((part) => (typeof part === "number" ? String(part) : part)) };
}

/** An input, an option, a mode or a connection flag, by its name in snake case. `value` follows it in a shell. */
export const flag = (name: string, value?: string): Hint => ({ flag: name, value });

/** A command line, without the program's name. */
export const commandLine = (words: string): Hint => ({ command: words });

/** Text that helps only a caller who can start afpsql in another way. */
export const shellOnly = (text: string): Hint => ({ shellOnly: text });

/** Advice on a transaction, for a caller who sends begin and commit, and for one who passes a function. */
export const onTransaction = (byRequests: string, byCallback: string): Hint => ({ byRequests, byCallback });

export const END_TRANSACTION_FIRST = onTransaction("Send commit or rollback first.", "Call it outside transaction.");

const given = (hints: readonly Maybe[]): Hint[] => hints.filter((hint): hint is Hint => !!hint);

/** Those that the caller can follow, one after the other. */
export const sentences = (...hints: readonly Maybe[]): Hint => ({ some: given(hints), separator: " " });

/** Those that the caller can follow, joined by "or". */
export const anyOf = (...hints: readonly Maybe[]): Hint => ({ some: given(hints), separator: " or " });

/** The first that the caller can follow. */
export const firstOf = (...hints: readonly Hint[]): Hint => ({ first: hints });

/** For a list that was cut at a cap, and that only a stream or a higher cap gives whole. */
export const FOR_ALL_OF_THEM = firstOf(
  advice`For all of them, use ${flag("stream_rows")}.`,
  advice`For all of them, raise ${flag("inline_max_rows")} or ${flag("inline_max_bytes")}.`,
);

/** How a front end's caller writes things. */
export interface Spelling {
  /** Undefined if the caller can't give it. */
  flag(name: string, value?: string): string | undefined;
  readonly hasShell: boolean;
  /** Its transactions last as long as a function, and it has no begin, commit or rollback. */
  readonly hasCallbacks?: boolean;
  /** Stands in for a hint of which nothing is left. */
  readonly otherwise?: string;
}

export const COMMAND_LINE: Spelling = {
  flag(name, value) {
    const typed = name in FLAG_KINDS ? connectionFlag(name as FlagName) : `--${name.replaceAll("_", "-")}`;
    return value ? `${typed} ${value}` : typed;
  },
  hasShell: true,
};

/**
 * The library takes every flag as a field of the same name, except that it streams by a method. A permission's value is
 * the whole point of its hint.
 */
export const BY_FIELD: Spelling = {
  flag(name, value) {
    if (name === "stream_rows") return undefined;
    return name === "permission" && value ? `${name}: "${value}"` : name;
  },
  hasShell: true,
  hasCallbacks: true,
};

/** A permission on a pipe's command line would let every request write. */
export const FOR_PIPE: Spelling = {
  flag: (name, value) => (name === "permission" ? BY_FIELD : COMMAND_LINE).flag(name, value),
  hasShell: true,
};

/** The text for a frame's `hint`. */
export function spell(hint: Hint | undefined, spelling = COMMAND_LINE): string | undefined {
  const textOf = (part: Hint): string | undefined => {
    if (typeof part === "string") return part;
    if ("flag" in part) return spelling.flag(part.flag, part.value);
    if ("command" in part) return spelling.hasShell ? `afpsql ${part.command}` : undefined;
    if ("shellOnly" in part) return spelling.hasShell ? part.shellOnly : undefined;
    if ("byRequests" in part) return spelling.hasCallbacks ? part.byCallback : part.byRequests;
    if ("first" in part) return part.first.map(textOf).find((text) => text !== undefined);
    if ("all" in part) {
      const texts = part.all.map(textOf);
      return texts.includes(undefined) ? undefined : texts.join("");
    }
    const kept = part.some.flatMap((each) => textOf(each) ?? []);
    return kept.length > 0 || part.some.length === 0 ? kept.join(part.separator) : undefined;
  };
  return hint === undefined ? undefined : (textOf(hint) ?? spelling.otherwise) || undefined;
}
