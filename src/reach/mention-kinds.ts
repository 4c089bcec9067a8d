// What a text can mention.

export interface MentionedName {
  readonly schema?: string;
  readonly name: string;
}

interface RelationMention extends MentionedName {
  readonly isWritten: boolean;
}

export interface CallMention extends MentionedName {
  /** `(x).f` and `t.f` can both mean `f(…)`, but the second only passes a row. */
  readonly syntax: "call" | "field" | "row";
  /** For each argument, its text if it is a lone string. */
  readonly literals: (string | undefined)[];
  hasNamedArguments?: boolean;
}

export interface OperatorMention extends MentionedName {
  /** For the left and the right operand: it has a type of its own, unlike a string, a null or a parameter. */
  readonly isTyped: readonly [boolean, boolean];
}

export interface SettingMention {
  /** Absent if it is only known at run time, or is any. */
  readonly name?: string;
  /** It is sure to end with its transaction. */
  readonly isLocal?: boolean;
}

export interface Mentions {
  readonly relations: RelationMention[];
  readonly calls: CallMention[];
  readonly operators: OperatorMention[];
  /** The types that it converts values to. */
  readonly types: MentionedName[];
  readonly preparedStatements: string[];
  readonly cursors: string[];
  /** The first word of each statement. */
  readonly commands: string[];
  /** Those that it changes, with SET, RESET or set_config. */
  readonly settings: SettingMention[];
  /** Its strings, but for messages. */
  readonly literals: string[];
  /** It runs SQL that is built at run time. */
  isDynamic: boolean;
  /** Some of that SQL may be other than a SET. */
  buildsAnySql: boolean;
  /** It may change what later names mean, by setting the search path or the role. */
  changesPath: boolean;
  buildsArrays: boolean;
}

/** A scrap is a string that may become a part of a statement, such as a table's name. */
export type Dialect = "sql" | "plpgsql" | "scrap";
