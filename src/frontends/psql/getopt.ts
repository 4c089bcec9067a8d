// psql reads its arguments with GNU getopt_long: clusters such as -Atc, attached values, any unambiguous start of a long
// name, and options after operands.
import { Failure } from "../../protocol/errors.ts";

export interface Flag {
  readonly short?: string;
  readonly long: string;
  /** An optional value counts only when it is attached with `=`. */
  readonly value?: "required" | "optional";
  /** Never matched by a part of its name. */
  readonly exact?: boolean;
}

type ArgumentToken<F> =
  { readonly flag: F; readonly spelled: string; readonly value?: string } | { readonly operand: string };

export function usage(message: string, hint = "Add --help to see what psql mode takes."): Failure {
  return new Failure("invalid_request", message, { hint });
}

export function* getopt<F extends Flag>(args: readonly string[], flags: readonly F[]): Generator<ArgumentToken<F>> {
  const rest = args.values();
  const next = (name: string): string => {
    const { value } = rest.next();
    if (value === undefined) throw usage(`${name} needs a value`);
    return value;
  };

  for (const arg of rest) {
    if (arg === "--") for (const operand of rest) yield { operand };
    else if (arg.startsWith("--")) {
      const [name, attached] = splitAtEquals(arg.slice(2));
      const flag = longFlag(name, flags);
      const spelled = `--${name}`;
      if (attached !== undefined && !flag.value) throw usage(`${spelled} takes no value`);
      yield { flag, spelled, value: attached ?? (flag.value === "required" ? next(spelled) : undefined) };
    } else if (arg.startsWith("-") && arg !== "-") yield* cluster(arg, flags, next);
    else yield { operand: arg };
  }
}

export function splitAtEquals(text: string): readonly [name: string, value?: string] {
  const at = text.indexOf("=");
  return at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}

function* cluster<F extends Flag>(
  arg: string,
  flags: readonly F[],
  next: (name: string) => string,
): Generator<ArgumentToken<F>> {
  for (let at = 1; at < arg.length; at++) {
    const flag = flags.find(({ short }) => short === arg[at]);
    const spelled = `-${arg[at]}`;
    if (!flag) throw unknown(spelled);
    if (flag.value === "required") return yield { flag, spelled, value: arg.slice(at + 1) || next(spelled) };
    yield { flag, spelled };
  }
}

function longFlag<F extends Flag>(name: string, flags: readonly F[]): F {
  const named = flags.find(({ long }) => long === name);
  const [flag, ...others] = named ? [named] : flags.filter(({ long, exact }) => !exact && long.startsWith(name));
  if (!flag) throw unknown(`--${name}`);
  if (others.length === 0) return flag;
  throw usage(`--${name} is ambiguous`, `It could be ${[flag, ...others].map(({ long }) => `--${long}`).join(", ")}.`);
}

/** Anything but a plain name may be a misplaced secret. */
function unknown(option: string): Failure {
  return usage(/^[\w-]+$/.test(option) ? `unknown option ${option}` : "unknown option");
}
