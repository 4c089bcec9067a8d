import type { SqlError } from "../../protocol/errors.ts";
import { ident } from "../../sql/quote.ts";
import type { Inventory } from "./inventory.ts";
import type { ObjectKind, ObjectName, Part, PartKind } from "./names.ts";
import type { StatementOrigin } from "./statement-origin.ts";

/** What a dry run knows of the database, as the statements so far would have left it. */
export interface Knowledge {
  readonly inventory: Inventory;
  readonly pending: PendingChanges;
}

/** What a statement may have done that no name pins down. */
export type UntrackedChange =
  | ObjectKind
  | PartKind
  | "anything"
  | "privileges"
  | "rows"
  /** Operators or casts. */
  | "operators"
  /** Something is gone or has moved, and may have taken others with it. */
  | "removal"
  | "views lost"
  | "columns lost";

/** The errors that an untracked change can put right. */
const CURES: Readonly<Record<string, UntrackedChange>> = {
  "3F000": "schema",
  "42501": "privileges",
  "42704": "type",
  "42725": "operators",
  "42804": "operators",
  "42846": "operators",
  "42883": "operators",
  "42P01": "relation",
  "42P07": "removal",
};

/** Errors about what the database holds, rather than about the moment, as a timeout is. */
const ABOUT_OBJECTS = /^(0A|2[23]|3F|42|55000|P0)/;
const IS_UNDEFINED = /^(42P01|42703|42883|3F000)$/;
const QUOTES_A_VALUE = /^22(?!023)/;
const QUOTED = /["«»„“]\s?([^"«»„“”]*?)\s?["«»“”]/g;
const GENERATED_NAME = /^(.+)_(pkey|key|fkey|check|excl|not_null|idx|seq|stat)\d*$/;
/** PostgreSQL shortens a table's name to make a generated name fit, but never to less than this. */
const SHORTEST_STEM = 20;

/** Keeps the first statement to do each thing. */
class FirstOrigins<Key> extends Map<Key, StatementOrigin> {
  note(keys: Iterable<Key>, origin: StatementOrigin): void {
    for (const key of keys) if (!this.has(key)) this.set(key, origin);
  }
}

/** Where the server's view of the database is out of date, because a dry run doesn't run the earlier statements. */
export class PendingChanges {
  /** Objects that were created, dropped, renamed or redefined. */
  readonly objects = new FirstOrigins<string>();
  /** Parts that changed, and the objects that hold them. */
  readonly parts = new FirstOrigins<string>();
  /** Enum labels that were added or renamed. */
  readonly labels = new FirstOrigins<string>();
  /** Names in code that changes the schema in ways that we can't follow. */
  readonly suspects = new FirstOrigins<string>();
  /** By the old name of each object or part that was renamed, its new one. */
  readonly renamed = new Map<string, string>();
  readonly untracked = new FirstOrigins<UntrackedChange>();

  /** The statement that may have made something that the inventory lacks. */
  mayHaveMade({ kind, name }: ObjectName | Part): StatementOrigin | undefined {
    return this.suspects.get(name) ?? this.#untrackedBy(kind) ?? this.#generated(name);
  }

  /** Nothing but rows has changed so far. */
  get isBlank(): boolean {
    const names = this.objects.size + this.parts.size + this.suspects.size;
    return names === 0 && [...this.untracked.keys()].every((change) => change === "rows");
  }

  /** Whether something that the inventory holds is sure to be there still. */
  get isComplete(): boolean {
    return this.#untrackedBy("removal") === undefined;
  }

  /** The statement before `origin` that may put this error right. */
  excuse({ fields }: SqlError, origin: StatementOrigin): StatementOrigin | undefined {
    if (!ABOUT_OBJECTS.test(fields.sqlstate)) return undefined;
    const quoted = [...fields.message.matchAll(QUOTED)].flatMap(([, text = ""]) => [text, ...text.split(".")]);
    const causes = [
      this.untracked.get("anything"),
      this.untracked.get(CURES[fields.sqlstate] ?? "anything"),
      // An error with a context comes from a function that the planner called, which may read any table.
      fields.context ? this.untracked.get("rows") : undefined,
      ...quoted.flatMap((text) =>
        QUOTES_A_VALUE.test(fields.sqlstate)
          ? [this.labels.get(text), this.suspects.get(text)]
          : [this.#touching(text), this.#generated(text)],
      ),
    ];
    return causes.find((cause) => cause && cause.order < origin.order);
  }

  /** The server would suggest `name` itself, since it hasn't seen the statement that renames or drops it. */
  withNewNames(error: SqlError, name: string): SqlError {
    if (!IS_UNDEFINED.test(error.fields.sqlstate) || !this.#touching(name)) return error;
    const names = new Set([name]);
    for (const each of names) names.add(this.renamed.get(each) ?? each);
    const latest = [...names].slice(1).slice(-1);
    return error.with({ suggestions: latest.map((each) => (/^[a-z_][a-z0-9_]*$/.test(each) ? each : ident(each))) });
  }

  #untrackedBy(kind: UntrackedChange): StatementOrigin | undefined {
    return this.untracked.get(kind) ?? this.untracked.get("anything");
  }

  #touching(name: string): StatementOrigin | undefined {
    return this.objects.get(name) ?? this.parts.get(name) ?? this.suspects.get(name);
  }

  /** PostgreSQL names keys, indexes and sequences after their table: `orders_pkey`, `orders_id_seq`. */
  #generated(name: string): StatementOrigin | undefined {
    const stem = GENERATED_NAME.exec(name)?.[1];
    if (!stem) return undefined;
    const words = stem.split("_");
    const exact = words.map((_, index) => this.#touching(words.slice(0, index + 1).join("_"))).find(Boolean);
    if (exact || Buffer.byteLength(name) < 60) return exact;
    const start = stem.slice(0, SHORTEST_STEM);
    return [...this.objects, ...this.parts, ...this.suspects].find(([known]) => known.startsWith(start))?.[1];
  }
}
