// The library's types, inferred from the commands' declarations.
import type { Command } from "../../core/command.ts";
import type { Input, Inputs, ValueOf } from "../../core/inputs.ts";
import type { DeclaredCommand } from "../../features/commands.ts";
import type { DryRunSummary } from "../../features/dry-run/frames.ts";
import type { ExportFrame } from "../../features/export/frames.ts";
import type { ProposalFrame } from "../../proposals/frames.ts";
import type { Frame, Frames, ResultFrame } from "../../protocol/frames.ts";
import type { Json } from "../../protocol/json.ts";
import type { Isolation, Options } from "../../protocol/options.ts";
import type { RawJson } from "../../protocol/raw-json.ts";

export type Row = Record<string, unknown>;

/** An array binds as a PostgreSQL array or as JSON, according to the parameter's type, and a plain object as JSON. */
export type Param = null | boolean | number | bigint | string | Date | Uint8Array | object;

/** The permission, limits and row style, named as in pipe mode. */
export type Settings = Partial<Omit<Options, "stream_rows">>;

export interface CallOptions extends Settings {
  /** Cancels the call, on the server too. */
  readonly signal?: AbortSignal;
}

export type QueryOptions = Omit<OptionsFor<"query">, "sql" | "sql_file" | "params" | "out" | "overwrite">;

interface ExportOptions extends QueryOptions {
  readonly out: string;
  readonly overwrite?: boolean;
}

export interface TransactionOptions extends CallOptions {
  readonly isolation?: Isolation;
  readonly read_only?: boolean;
}

/** One statement; or several, from files or as text. */
export type Sql = string | { readonly sql_file: string | readonly string[] } | { readonly script: string };

/** With JavaScript's values in place of JSON text. */
type Plain<T> = [Json] extends [T]
  ? unknown
  : T extends RawJson
    ? Row[]
    : T extends readonly (infer Item)[]
      ? Plain<Item>[]
      : T extends object
        ? { readonly [Key in keyof T]: Plain<T[Key]> }
        : T;

/** A frame's fields. `earlier` holds the frames that came before it, such as those of a file's other statements. */
type Decoded<F> = F extends Frame ? Plain<Omit<F, "code" | "trace">> & { readonly earlier?: Row[] } : never;

export type Result<R = Row> = Omit<Decoded<ResultFrame>, "rows"> & { readonly rows: R[] };

/** What `run` gives: `rows` for an action that reads, and `proposal` for one that writes. Test either to narrow it. */
export type ActionReply<R = Row> =
  (Result<R> & { readonly proposal?: undefined }) | (Decoded<ProposalFrame> & { readonly rows?: undefined });

type IsOffered<T> = T extends { readonly omit: readonly (infer Left)[] }
  ? "library" extends Left
    ? false
    : true
  : true;
type Offered = DeclaredCommand extends infer C
  ? C extends Command
    ? IsOffered<C> extends true
      ? C
      : never
    : never
  : never;
type Grouped = Extract<Offered, { readonly group: object }>;
type Single = Exclude<Offered, Grouped>;

type InputsOf<C> = C extends { readonly inputs: infer Declared extends Inputs } ? Declared : Record<never, never>;

type Given<Name, I extends Input> = I["kind"] extends "params"
  ? readonly Param[]
  : I["kind"] extends "named"
    ? Readonly<Record<string, Param | undefined>>
    : I["kind"] extends "files"
      ? string | readonly string[]
      : I["kind"] extends "serial"
        ? string | number | bigint | { readonly proposal: number }
        : I["kind"] extends "record"
          ? string | { readonly [Key in Name & string]: string }
          : I["kind"] extends "json"
            ? Param
            : ValueOf<I>;

type FieldsOf<C, Declared extends Inputs = InputsOf<C>> = CallOptions & {
  readonly [Name in keyof Declared as IsOffered<Declared[Name]> extends true ? Name : never]?: Given<
    Name,
    Declared[Name]
  >;
};

type Operands<Declared extends Inputs, Names> = {
  [Index in keyof Names]: Given<Names[Index], Declared[Names[Index] & string]>;
};

/** A command that needs SQL has that and its parameters as its first arguments, and any other its positional inputs. */
type ArgumentsOf<C> = "sql_file" extends keyof InputsOf<C>
  ? [sql: Sql, params?: readonly Param[], options?: Omit<FieldsOf<C>, "sql" | "params">]
  : C extends { readonly positional: infer Names extends readonly string[] }
    ? [...Operands<InputsOf<C>, Names>, options?: Omit<FieldsOf<C>, Names[number]>]
    : [options?: FieldsOf<C>];

/** An error is thrown, and the others never end a call of the library. */
type NotReturned = Frames["error"] | { readonly code: "question" | "result_end" };

type ReplyOf<C> = C extends Command<infer _, infer F> ? Decoded<Exclude<F, NotReturned>> & SummaryOf<F> : never;

/** A dry run of several statements has a summary. */
type SummaryOf<F> = "dry_run" extends (F extends Frame ? F["code"] : never)
  ? { readonly summary?: DryRunSummary }
  : unknown;

type Named<Name> = Extract<Single, { readonly name: Name }>;
type InGroup<Name> = Extract<Grouped, { readonly group: { readonly name: Name } }>;

/** What the command or group of this name gives, and the options that it takes. */
export type ReplyTo<Name> = ReplyOf<Named<Name> | InGroup<Name>>;
export type OptionsFor<Name> = [Named<Name>] extends [never]
  ? InGroup<Name> extends infer C
    ? C extends unknown
      ? FieldsOf<C>
      : never
    : never
  : FieldsOf<Named<Name>>;

type Methods = {
  readonly [C in Single as C["name"]]: (...given: ArgumentsOf<C>) => Promise<ReplyOf<C>>;
} & {
  readonly [Name in Grouped["group"]["name"]]: <Action extends InGroup<Name>["name"]>(
    action: Action,
    options?: FieldsOf<Extract<InGroup<Name>, { readonly name: Action }>>,
  ) => Promise<ReplyOf<Extract<InGroup<Name>, { readonly name: Action }>>>;
};

/** A method for each command. Calls run in order, and reject with an AfpsqlError. */
export interface Commands extends Omit<Methods, "query" | "run" | "apply"> {
  /** Writes every row to the file `out`, whose extension picks the format. */
  query(sql: Sql, params: readonly Param[] | undefined, options: ExportOptions): Promise<Decoded<ExportFrame>>;
  /** Runs a statement or a file. It can write only under a write permission. */
  query<R = Row>(sql: Sql, params?: readonly Param[], options?: QueryOptions): Promise<Result<R>>;
  /** Reads any number of rows in bounded memory. Leaving the loop cancels the statement. */
  stream<R = Row>(
    sql: string,
    params?: readonly Param[],
    options?: Omit<QueryOptions, "autocommit">,
  ): AsyncGenerator<R, void, undefined>;
  /** Runs a named action. */
  run<R = Row>(action: string, options?: Parameters<Methods["run"]>[1]): Promise<ActionReply<R>>;
  /** Commits a proposal. The rows of an action that only reads are refused. */
  apply(
    proposal: Parameters<Methods["apply"]>[0] | ActionReply<unknown>,
    options?: Parameters<Methods["apply"]>[1],
  ): Promise<ReplyTo<"apply">>;
}

/** One session. Outside `transaction`, each call is a transaction of its own. */
export interface Database extends Commands {
  /** Commits if `work` resolves, and rolls back if it throws. Until then, only its argument takes calls. */
  transaction<T>(work: (transaction: Commands) => Promise<T>, options?: TransactionOptions): Promise<T>;
  /** Cancels an open stream, waits for other calls, and disconnects. */
  close(): Promise<void>;
}
