// Reads tokens from left to right, knowing just enough of the grammar to tell a relation from a call or a column.
import type { Token } from "../sql/lexer.ts";
import type { CallMention, Dialect, Mentions } from "./mention-kinds.ts";
import { buildsOnlySet, settingsAt } from "./setting-tokens.ts";

/** The operators that a keyword stands for. Sorting and grouping use those that go with a type's `=`. */
const IMPLIED_OPERATORS = new Map<string, readonly string[]>([
  ["like", ["~~", "!~~"]],
  ["ilike", ["~~*", "!~~*"]],
  ["similar", ["~", "!~"]],
  ["between", ["<", "<=", ">", ">="]],
  ["in", ["=", "<>"]],
  ..."case distinct using natural by union intersect except cycle".split(" ").map((word) => [word, ["="]] as const),
]);

const UNTYPED_WORDS = /^(null|row|array|any|all|some)$/;
const BEFORE_VALUE = /^(select|distinct|where|having|on|by|and|or|not|case|when|then|else)$/;
const STATEMENT_FOLLOWS = /^(begin|then|else|loop)$/;
/** In FROM these are functions, though they have no parentheses. */
const VALUE_FUNCTIONS = /^(current_\w+|localtime(stamp)?|(session_|system_)?user|collation)$/;
const SETS_PATH = /^(search_path|schema|role|authorization|session_authorization|all)$/i;

/** What stands between two parentheses or brackets. */
interface Level {
  /** A comma here leads to another relation. */
  isInFrom?: boolean;
  readonly call?: CallMention;
  /** Where the call's current argument starts. */
  argumentStart: number;
  /** The WITH queries whose scope ends with it. */
  queryNames?: string[];
  /** The WITH query that is being defined. */
  pendingQuery?: string;
  isRecursive?: boolean;
  /** It is the body of the outer level's pending query. */
  readonly isQueryBody?: boolean;
}

export class TokenReader {
  readonly #found: Mentions = {
    relations: [],
    calls: [],
    operators: [],
    types: [],
    preparedStatements: [],
    cursors: [],
    commands: [],
    settings: [],
    literals: [],
    isDynamic: false,
    buildsAnySql: false,
    changesPath: false,
    buildsArrays: false,
  };
  readonly #outer: Level[] = [];
  /** The WITH queries in scope, which hide relations of the same name. */
  readonly #queryNames = new Set<string>();
  #level: Level = { argumentStart: 0 };
  #at = 0;
  #expects: "relation" | "target" | "query" | undefined;
  #statementStart = 0;
  /** Inside a CASE expression, THEN and ELSE start no statement. */
  #openCases = 0;
  #isDeclaring = false;
  #hasFunctionInFrom = false;
  #opening: CallMention | undefined;

  constructor(
    readonly tokens: readonly Token[],
    readonly dialect: Dialect,
  ) {
    if (dialect !== "scrap") return;
    // It may be meant for the middle of a FROM clause.
    this.#level.isInFrom = true;
    this.#expects = tokens[0]?.text === "join" ? undefined : "relation";
  }

  read(): Mentions {
    const found = this.#found;
    for (; this.#at < this.tokens.length; this.#at++) {
      const { kind, text } = this.tokens[this.#at] as Token;
      if (kind === "punctuation") this.#punctuation(text);
      else if (kind === "operator") this.#operator(text);
      else if (kind === "string" && this.#command !== "raise") found.literals.push(text);
      else if (isName(this.#peek(0))) this.#name();
    }
    // The rows of a function in FROM can be of any type.
    if (!this.#hasFunctionInFrom) return found;
    return {
      ...found,
      calls: found.calls.map((call) => (call.syntax === "row" ? { ...call, syntax: "field" } : call)),
    };
  }

  #peek(offset: number): Token | undefined {
    return this.tokens[this.#at + offset];
  }

  /** The word, operator or punctuation at that distance. */
  #text(offset: number): string {
    const token = this.#peek(offset);
    return !token || token.kind === "quoted" || token.kind === "string" ? "" : token.text;
  }

  get #command(): string {
    return this.#text(this.#statementStart - this.#at);
  }

  #punctuation(mark: string): void {
    const level = this.#level;
    const expected = this.#expects;
    this.#expects = undefined;
    if (mark === "(" || mark === "[") {
      const isQueryBody = level.pendingQuery !== undefined && /^(as|materialized)$/.test(this.#text(-1));
      const isInFrom = expected === "relation" && !this.#opening;
      this.#outer.push(level);
      this.#level = { call: this.#opening, argumentStart: this.#at + 1, isInFrom, isQueryBody };
      this.#opening = undefined;
      if (expected !== "query" && !this.#level.call) this.#expects = expected;
    } else if (mark === ")" || mark === "]") {
      const endsInTrue = level.argumentStart === this.#at - 1 && this.#text(-1) === "true";
      if (level.argumentStart < this.#at) this.#endArgument();
      if (level.call?.name === "set_config")
        this.#found.settings.push({ name: level.call.literals[0]?.toLowerCase(), isLocal: endsInTrue });
      this.#endScope();
      this.#level = this.#outer.pop() ?? level;
      if (level.isQueryBody) this.#endQuery();
    } else if (mark === ",") {
      this.#endArgument();
      if (level.isInFrom) this.#expects = "relation";
    } else if (mark === ";") this.#endStatement();
    else if (mark === ":=" && level.call) level.call.hasNamedArguments = true;
  }

  #endArgument(): void {
    const { call, argumentStart } = this.#level;
    const first = this.tokens[argumentStart];
    const length = this.#at - argumentStart;
    const isLone = length === 1 || (length === 3 && this.#text(-2) === "::");
    call?.literals.push(first?.kind === "string" && isLone ? first.text : undefined);
    this.#level.argumentStart = this.#at + 1;
  }

  #endQuery(): void {
    this.#hideBehindQuery(this.#level.pendingQuery as string);
    this.#level.pendingQuery = undefined;
    if (this.#text(1) !== ",") return;
    this.#at++;
    this.#expects = "query";
  }

  #hideBehindQuery(name: string): void {
    if (this.#queryNames.has(name)) return;
    this.#queryNames.add(name);
    this.#level.queryNames ??= [];
    this.#level.queryNames.push(name);
  }

  #endScope(): void {
    for (const name of this.#level.queryNames?.splice(0) ?? []) this.#queryNames.delete(name);
  }

  #endStatement(): void {
    this.#outer.length = 0;
    this.#queryNames.clear();
    this.#level = { argumentStart: 0 };
    this.#openCases = 0;
    this.#statementStart = this.#at + 1;
  }

  #operator(symbol: string): void {
    this.#expects = undefined;
    if (symbol === "=>" && this.#level.call) this.#level.call.hasNamedArguments = true;
    else if (symbol === ">>" && this.#command === "<<") this.#statementStart = this.#at + 1;
    else if (symbol !== "*" || !/^(select|[(.,])$/.test(this.#text(-1)) || /^[.(]\)$/.test(this.#sides("operator"))) {
      const schema = this.#text(-1) === "." ? this.#peek(-2)?.text : undefined;
      const isTyped = [hasType(this.#peek(-1)), hasType(this.#peek(1))] as const;
      this.#found.operators.push({ schema, name: symbol === "!=" ? "<>" : symbol, isTyped });
    }
  }

  /** The punctuation on both sides, if the parentheses here belong to `word`. */
  #sides(word: string): string {
    return this.#level.call?.name === word ? this.#text(-1) + this.#text(1) : "";
  }

  #name(): void {
    const before = this.#text(-1);
    if (this.#text(1) !== "." && this.#keyword(this.#text(0))) return;
    const mayBeType = this.#isTypePosition() && !this.#expects;

    const parts = [(this.#peek(0) as Token).text];
    for (; this.#text(1) === "." && isName(this.#peek(2)); this.#at += 2) parts.push((this.#peek(2) as Token).text);
    const name = { schema: parts.at(-2), name: parts.at(-1) as string };
    const expected = this.#expects;
    this.#expects = undefined;
    const isCalled = this.#text(1) === "(";
    const found = this.#found;

    if (expected === "query") {
      this.#level.pendingQuery = /^(as|\()$/.test(this.#text(1)) ? name.name : undefined;
      if (this.#level.pendingQuery && this.#level.isRecursive) this.#hideBehindQuery(name.name);
    } else if (expected === "target") found.relations.push({ ...name, isWritten: true });
    else if (expected && (isCalled || VALUE_FUNCTIONS.test(name.name))) this.#hasFunctionInFrom = true;
    if (expected === "relation" && !isCalled && (name.schema || !this.#queryNames.has(name.name))) {
      found.relations.push({ ...name, isWritten: false });
    }

    if (mayBeType || this.#peek(1)?.kind === "string") found.types.push(name);
    // As in `t.c%type`.
    if (this.#text(1) === "%" && name.schema) found.types.push({ schema: parts.at(-3), name: name.schema });
    if (before === "::") return;
    if (isCalled) {
      this.#opening = { ...name, syntax: "call", literals: [] };
      found.calls.push(this.#opening);
    } else {
      const syntax = before === "." ? "field" : "row";
      for (const [index, part] of parts.entries()) {
        // Whatever follows a field may be a call on that field.
        if (index > 0 || before === ".") found.calls.push({ name: part, syntax, literals: [undefined] });
      }
    }
  }

  #isTypePosition(): boolean {
    const before = this.#text(-1);
    const { call } = this.#level;
    if (before === "::" || this.#isDeclaring) return true;
    if (this.#command === "prepare" && call && call === this.#found.calls[0]) return true;
    // As in cast(x as t), a list of column definitions, and json_value(… returning t).
    return this.#outer.length > 0 && isName(this.#peek(-1)) && (before === "as" ? !!call : !BEFORE_VALUE.test(before));
  }

  /** Takes note of a keyword. True if it can't be a name as well. */
  #keyword(word: string): boolean {
    const found = this.#found;
    const level = this.#level;
    const isFirst = this.#at === this.#statementStart;
    if (isFirst && word && !/^(:=|=|\[)$/.test(this.#text(1))) this.#startStatement(word);
    for (const name of IMPLIED_OPERATORS.get(word) ?? []) found.operators.push({ name, isTyped: [false, false] });
    if (word === "array") found.buildsArrays = true;
    // In `insert … with q as (…) select … returning`, q is the select's alone.
    if (word === "returning" || word === "conflict") this.#endScope();
    if (word === "execute") this.#execute();
    if (this.dialect !== "sql") this.#followBlocks(word, isFirst);

    switch (word) {
      case "from":
      case "using":
        if (this.#text(-1) === "distinct" && /^(is|not)$/.test(this.#text(-2))) return true;
        level.isInFrom = true;
        level.pendingQuery = undefined;
        this.#expects = this.#text(-1) === "delete" ? "target" : "relation";
        return true;
      case "table":
        this.#expects = "relation";
        return true;
      case "into":
        this.#expects = /^(insert|merge)$/.test(this.#text(-1)) ? "target" : undefined;
        return true;
      case "with":
        if (/^(ordinality|time)$/.test(this.#text(1))) return true;
        level.isRecursive = this.#text(1) === "recursive" && !/^(as|\()$/.test(this.#text(2));
        if (level.isRecursive) this.#at++;
        this.#expects = "query";
        return true;
      case "select":
      case "where":
      case "group":
      case "order":
      case "returning":
        // WITHIN GROUP belongs to an aggregate, which can stand in a join's condition.
        level.isInFrom &&= word === "group" && this.#text(-1) === "within";
        this.#expects = undefined;
        return true;
      case "only":
      case "lateral":
      case "as":
      case "in":
      case "and":
      case "or":
      case "not":
      case "on":
        return true;
      case "join":
        // It can name a function too.
        if (!level.isInFrom || this.#expects === "relation") return false;
        if (this.#text(1) === "(") found.calls.push({ name: word, syntax: "field", literals: [undefined] });
        this.#expects = "relation";
        return true;
      case "update":
        if (this.#expects || this.#text(1) === "(") return false;
        this.#expects = "target";
        return true;
      default:
        return false;
    }
  }

  #startStatement(word: string): void {
    const found = this.#found;
    found.commands.push(word);
    if (word === "do") [found.isDynamic, found.buildsAnySql] = [true, true];
    else if (word === "fetch" || word === "move") {
      // The cursor's name comes last, as in FETCH FORWARD - 1 FROM c.
      const last = [1, 2, 3, 4, 5].find((offset) => !this.#peek(offset + 1) || this.#text(offset + 1) === ";");
      if (last) found.cursors.push(this.#peek(last)?.text ?? "");
    } else if (word === "set" || word === "reset") {
      found.settings.push(...settingsAt(this.tokens, this.#at));
      found.changesPath ||= [1, 2, 3].some((offset) => SETS_PATH.test(this.#peek(offset)?.text ?? ""));
    }
  }

  #execute(): void {
    const next = this.#peek(1);
    if (this.dialect === "plpgsql") {
      this.#found.isDynamic = true;
      this.#found.buildsAnySql ||= !buildsOnlySet(this.tokens, this.#at + 1);
    } else if (isName(next)) this.#found.preparedStatements.push(next.text);
  }

  /** Keeps track of where PL/pgSQL's statements start. */
  #followBlocks(word: string, isFirst: boolean): void {
    if (word === "declare" || word === "begin") this.#isDeclaring = word === "declare";
    if (word === "case" && !isFirst && this.#text(-1) !== "end") this.#openCases++;
    else if (word === "end" && this.#openCases > 0) this.#openCases--;
    else if (STATEMENT_FOLLOWS.test(word) && this.#openCases === 0 && this.#outer.length === 0) {
      this.#statementStart = this.#at + 1;
      this.#endScope();
    }
  }
}

const isName = (token: Token | undefined): token is Token => token?.kind === "word" || token?.kind === "quoted";

const hasType = (token: Token | undefined): boolean =>
  token?.kind === "number" || (isName(token) && !UNTYPED_WORDS.test(token.text));

/** Whether a call of set_config may change what later names mean. */
export const setsPath = (setting: string | undefined): boolean => setting === undefined || SETS_PATH.test(setting);
