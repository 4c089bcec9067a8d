import type { SqlError } from "../protocol/errors.ts";
import type { Notice } from "../protocol/frames.ts";
import type { Access, Isolation, RowStyle } from "../protocol/options.ts";
import type { RawJson } from "../protocol/raw-json.ts";
import type { PgType } from "./values/types.ts";

export type TextParam = string | null;

/** Where a statement's rows go, and in what shape. Without one, all rows are kept in the Reply as objects. */
export interface RowsWanted extends RowStyle {
  readonly maxRows: number;
  readonly maxBytes: number;
  /** The statement may be cancelled if it keeps sending rows past a cap. Only for the last statement of a read. */
  readonly mayStop?: boolean;
  /** Streams the rows: the sink takes them all as they come, and the Reply holds none. */
  readonly sink?: RowSink;
}

/** What it takes to read the values in a statement's DataRow messages. */
export interface RowLayout extends Pick<Statement, "binary" | "marksBadBytes"> {
  readonly columns: readonly Column[];
  /** One for each column. */
  readonly types: readonly PgType[];
}

/** Writes rows in some format, straight from the socket's bytes. What it throws fails the statement. */
export interface RowSink {
  /** Comes again if a statement that failed before its first row is sent again. */
  start(layout: RowLayout): void;
  /** Takes the DataRow body in `source[start, end)`. A returned promise holds the server back until it settles. */
  row(source: Buffer, start: number, end: number): Promise<void> | undefined;
  /** Follows the last row of a statement that succeeded. Returns the bytes that all the rows came to. */
  end(): number;
}

/**
 * The data of a COPY FROM STDIN, in chunks that may end anywhere; 64 KB is a good size. It is read as fast as the server
 * takes it, and is left early if the statement fails. What it throws fails the statement.
 */
export type CopySource = () => AsyncIterable<Buffer | string> | Iterable<Buffer | string>;

/** Takes the bytes of a COPY TO STDOUT, a row at a time. What it throws fails the statement. */
export interface CopySink {
  /** A returned promise holds the server back until it settles. */
  write(source: Buffer, start: number, end: number): Promise<void> | undefined;
  /** Follows the data of a statement that succeeded. Returns its size in bytes. */
  end(): number;
}

export interface Statement {
  readonly sql: string;
  readonly params?: readonly TextParam[];
  /** In place of `params`: its only parameter, in its type's binary form. */
  readonly binaryParam?: Buffer;
  /** Type OIDs for the parameters; 0 lets the server infer one. */
  readonly paramTypes?: readonly number[];
  /** A parameter is an array with a null in it, which must stay null whatever `array_nulls` is. */
  readonly bindsNullElements?: boolean;
  /**
   * All of its text is ours. Its names are looked up in pg_catalog alone, and it runs under OWN_SETTINGS. While it runs,
   * the search path is the session's, so `to_regclass` and `format_type` read and write names as the user does.
   */
  readonly own?: boolean;
  /** All of its text is ours, though it runs under the session's settings. The read guard has nothing to look at. */
  readonly unscreened?: boolean;
  /** Its text is ours, but it reaches what this statement would. The read guard looks at that instead. */
  readonly screenedAs?: string;
  /** Its text is ours, and its parameters hold these statements of a user's, for the gate to run. */
  readonly passesOn?: readonly string[];
  /** A person has approved this very text. */
  readonly isApproved?: boolean;
  /** Privacy rules have been applied to its text, or its rows never reach the caller. */
  readonly cleared?: boolean;
  /** With `own`: a byte that is not UTF-8, as a SQL_ASCII database can hold, comes as U+FFFD and not as an error. */
  readonly marksBadBytes?: boolean;
  /** A user's statement that may return rows, which come exact whatever the session's settings. One to a round trip. */
  readonly exact?: boolean;
  /** With `exact`: running it twice does no harm, should its columns or the settings have changed unseen. */
  readonly repeatable?: boolean;
  /** With `exact`: it is a CALL, whose procedure may end its transaction. */
  readonly mayCommit?: boolean;
  /** Set by `runExactly`: its round trip asks how floats are printed. */
  readonly probed?: boolean;
  /** Set by `runExactly`: where floats would be rounded, it is described and then fails. */
  readonly checksDigits?: boolean;
  /** Set by `runExactly`: for each column, whether it is a float that is to come in binary. */
  readonly binary?: readonly boolean[];
  /** It runs to its end under the session's settings, and its rows are then printed exactly. It must return rows. */
  readonly held?: boolean;
  /** With `held`: a value such as a `regclass` is printed with its schema, so that it means the same on any search path. */
  readonly qualifiesNames?: boolean;
  /** Says whether a column of its result holds pseudonyms. */
  readonly isMasked?: (index: number, names: readonly string[]) => boolean;
  /** For a result of one column with no nulls: gives each row's text anew, or undefined to leave the row out. */
  readonly editsRow?: (text: string) => string | undefined;
  /** Prepares and describes the statement without running it. */
  readonly describeOnly?: boolean;
  readonly rows?: RowsWanted;
  /** For COPY FROM STDIN, which can be neither `own` nor `exact`. */
  readonly copyFrom?: CopySource;
  /** For COPY TO STDOUT. Without it, each line of the data comes as a row of one text column. */
  readonly copyTo?: CopySink;
  /** For a statement that returns no rows: hears of it as soon as it is done, even if one sent with it fails. */
  readonly onDone?: (reply: Reply) => void;
  /** Notices that come during or after it belong to the statement before. */
  readonly silent?: boolean;
  /**
   * It comes first, and raises an error if the others must not even be parsed. The scope is then as it was before the
   * round trip, and can go on.
   */
  readonly isPrecondition?: boolean;
  /** Keeps it prepared under a name, to save planning it again. Only for a backend that no other client can get. */
  readonly prepared?: () => PreparedName;
  /** With `own`: planning it takes far longer than running it, and one plan serves for any parameters. */
  readonly isSlowToPlan?: boolean;
  /** For a precondition that a watch may stand in for. */
  readonly watchable?: Watchable;
}

export interface PreparedName {
  readonly name: string;
  /** Present if the statement has yet to be prepared under it. */
  readonly onParsed?: () => void;
}

/** All that a check rests on, if that is no more than these, the user's casts and the checks of domains. */
export interface Watchable {
  /** The same for the same check. */
  readonly id: string;
  /** Quoted names of relations, as the statement spells them. */
  readonly names: readonly string[];
  /** Other relations. The watch doesn't lock them. */
  readonly oids: readonly number[];
  readonly functions: readonly string[];
  readonly operators: readonly string[];
  /** The read behind it means the same when prepared, and no plan for it is much worse than a scan of its table. */
  readonly isPlainRead?: boolean;
}

export interface ShortcutFinder {
  /** For checks and one read that may be repeated, which make up a whole transaction. */
  for(statements: readonly Statement[], timeoutMs: number): Shortcut | undefined;
  unprepareReads(): void;
}

/** A quicker way to send checks and a read. */
export interface Shortcut {
  /** The read comes last. */
  readonly statements: readonly Statement[];
  /** Hears of the read's answer. Unless that stands, the read is sent again in the usual way. */
  stands(notices: readonly Notice[]): boolean;
  /** Hears of an error. If the shortcut may be to blame, the read is sent again in the usual way. */
  isToBlame(error: SqlError): boolean;
}

export interface Column {
  /** Unique within its result: a repeated `x` becomes `x_2`. */
  readonly name: string;
  readonly type: string;
  readonly typeOid: number;
  readonly typeModifier: number;
  /** It holds pseudonyms. */
  readonly masked?: true;
}

export interface Reply {
  /** PostgreSQL's own tag, such as `UPDATE 3`. */
  readonly tag: string;
  /** The number that ends the tag, if it has one. */
  readonly count?: number;
  readonly paramTypes: readonly number[];
  /** The parameters' types in full, for a statement that was only described. */
  readonly params?: readonly PgType[];
  /** Absent when the statement returns no rows. */
  readonly columns?: readonly Column[];
  /** The rows as a JSON array, each value as to_json gives it. */
  readonly json: RawJson;
  readonly rowCount: number;
  readonly payloadBytes: number;
  readonly cappedBy?: "rows" | "bytes";
  readonly stopped: boolean;
  /** Its rows went to a sink. */
  readonly isStreamed?: boolean;
  readonly notices: readonly Notice[];
}

/** One Reply for each Statement, in order. */
export type Replies<T extends readonly Statement[]> = { -readonly [K in keyof T]: Reply };

/** The rows of one of our own queries. Numbers become doubles, so cast to text whatever must stay exact. */
export function rowsOf<Row>(reply: Reply): Row[] {
  return JSON.parse(reply.json.toString()) as Row[];
}

/** The terms on which statements run. */
export interface Guard {
  /** A read is READ ONLY, checked for writes and rolled back; a write is committed; a rehearsal is rolled back. */
  readonly access: Access | "rehearse";
  readonly statementTimeoutMs: number;
  readonly lockTimeoutMs: number;
  readonly signal?: AbortSignal;
  /** Inside an explicit transaction, that transaction's level stands. */
  readonly isolation?: Isolation;
  /** For a read that asks for a transaction id, which would otherwise be taken for a write. */
  readonly assignsXid?: boolean;
  /** The statements set a statement_timeout of their own, so ours says nothing of how long the server may take. */
  readonly setsTimeout?: boolean;
  /** For a read that can change nothing but the session, such as SET: it is kept rather than rolled back. */
  readonly keepsSessionState?: boolean;
  /** For a read that may change settings. It is kept too if this holds at its end, after the check for writes. */
  readonly keepsSettings?: () => boolean;
  /** Privacy rules leave the scope alone. Its caller sees real values and errors, and must keep them in. */
  readonly cleared?: true;
  /** The functions that a read may call whatever they do, as the profile names them. */
  readonly trustedFunctions?: readonly string[];
}

/** A transaction, or a savepoint inside an explicit one. Each call is one round trip; the first carries the BEGIN. */
export interface TransactionScope {
  send<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>>;
  /** Sends the last statements together with the COMMIT or ROLLBACK. */
  finish<const T extends readonly Statement[]>(statements: T): Promise<Replies<T>>;
}
