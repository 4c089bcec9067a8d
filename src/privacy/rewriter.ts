// Rewrites a connection's statements by what it has seen of the catalog, and says how the server can confirm that.
import type { Node } from "libpg-query";
import type { Statement, TextParam, TransactionScope } from "../db/statement.ts";
import { Failure, SqlError } from "../protocol/errors.ts";
import { privacyRefused } from "../protocol/privacy-rules.ts";
import { Judge } from "../reach/judge.ts";
import { waitFor } from "../reach/statements.ts";
import { as, type Parser, textOf } from "../sql/parser.ts";
import { arrayText } from "../sql/quote.ts";
import { NotYetSeen, SeenRelations } from "./facts.ts";
import { keySetting } from "./key-setting.ts";
import { changedSinceSnapshot, PrivacyModel } from "./model.ts";
import { refuseTellingPlan } from "./plans.ts";
import { KEY_SETTING, suppliedIn } from "./pseudonym.ts";
import type { RelationPrivacy } from "./relation.ts";
import { extraValuesIn, MAX_LOOKUPS } from "./rewrite/lookups.ts";
import { type Rewritten, relationNamesIn, rewriteStatement } from "./rewrite/statement.ts";
import type { OutputList } from "./rewrite/taint.ts";
import { judgeRoutines, mayBeRefused } from "./routines.ts";
import type { RuleMatcher } from "./rules.ts";
import { Shapes } from "./shapes.ts";

export interface Cleared extends Rewritten {
  /** The user's functions that it calls and that may write. */
  readonly volatileRoutines: readonly number[];
  /** They raise MISMATCH unless all that the rewriting rests on still holds, and set the key. */
  readonly checks: readonly Statement[];
  /** The relations that it rests on. */
  readonly oids: readonly number[];
}

type Given = Pick<Statement, "sql" | "params" | "describeOnly">;

const MAX_REMEMBERED_LENGTH = 8192;
/** A watch locks what the statement names. */
const LOCKED_BY_NAME = { id: "", names: [], oids: [], functions: [], operators: [] };

export class Rewriter {
  readonly #seen: SeenRelations;
  readonly #judge = new Judge([], mayBeRefused);
  #model: PrivacyModel;
  readonly #recent = new Shapes<Cleared>();
  /** By name, each PREPARE as the user wrote it and as it was sent. */
  readonly #prepared = new Map<string, { readonly typed: string; readonly sent: string }>();
  readonly #cursors = new Map<string, OutputList>();

  constructor(
    rules: RuleMatcher,
    readonly key: string,
    readonly parser: Parser,
  ) {
    this.#seen = new SeenRelations(rules);
    this.#model = new PrivacyModel(this.#seen, parser);
  }

  /** With no round trip. Undefined if what has been seen is not enough to let it through. */
  presumed(statement: Given, hasSnapshot: boolean): Cleared | undefined {
    const kinds = statement.params?.map((value) => suppliedIn(value) + extraValuesIn(value));
    const terms = `${hasSnapshot} ${statement.describeOnly} ${kinds} `;
    const isShort = statement.sql.length < MAX_REMEMBERED_LENGTH;
    const known = isShort && this.#recent.find(terms, statement.sql);
    if (known) return known;
    try {
      const cleared = this.#cleared(statement, hasSnapshot);
      if (isShort && !usedName(cleared.node)) this.#recent.add(terms, statement.sql, cleared);
      return cleared;
    } catch (error) {
      if (error instanceof NotYetSeen) return undefined;
      if (!(error instanceof Failure || error instanceof SqlError)) throw error;
      // Nothing is refused on what was seen earlier, since it may have been mended.
      this.#forget(relationNamesIn(this.#parse(statement.sql)));
      return undefined;
    }
  }

  /** Reads what has not been seen. With `isStale`, what the statement rested on has changed. */
  async look(tx: TransactionScope, statement: Given, isStale: boolean): Promise<Cleared> {
    const node = this.#parse(statement.sql);
    const typed = this.#prepared.get(executedName(node) ?? "")?.typed;
    const names = [node, ...(typed ? [this.#parse(typed)] : [])].flatMap(relationNamesIn);
    if (isStale) this.#forget();
    this.#recent.clear();
    await this.#judge.look(tx, [statement]);
    return this.#reading(tx, names, () => this.#cleared(statement, true));
  }

  /** Leaves out any that the transaction can't see. */
  async relations(tx: TransactionScope, oids: readonly number[]): Promise<Map<number, RelationPrivacy>> {
    await this.#seen.read(tx, [], oids, false);
    const existing = oids.filter((oid) => this.#seen.facts(oid));
    return this.#reading(tx, [], () => new Map(existing.map((oid) => [oid, this.#model.relation(oid)])));
  }

  /** All that has been seen, or what these names mean. */
  #forget(names?: readonly string[]): void {
    this.#seen.forget(names);
    this.#recent.clear();
  }

  /** Hears of each statement that has succeeded. */
  ran(typed: string, { node, sql, outputs }: Cleared): void {
    if ("PrepareStmt" in node) this.#prepared.set(node.PrepareStmt.name ?? "", { typed, sent: sql });
    if ("DeclareCursorStmt" in node) this.#cursors.set(node.DeclareCursorStmt.portalname ?? "", outputs);
  }

  async #reading<T>(tx: TransactionScope, names: readonly string[], work: () => T): Promise<T> {
    for (;;) {
      this.#model = new PrivacyModel(this.#seen, this.parser);
      try {
        return work();
      } catch (error) {
        if (!(error instanceof NotYetSeen)) throw error;
        await this.#seen.read(tx, names, error.oids);
      }
    }
  }

  #parse(sql: string): Node {
    const [first, second] = this.parser.parse(sql);
    if (second) throw privacyRefused("statements must be sent one at a time under privacy rules");
    // An empty statement does as little as this one.
    return first?.stmt ?? { SelectStmt: {} };
  }

  #cleared(statement: Given, hasSnapshot: boolean): Cleared {
    const model = this.#model;
    const names = new Set<string>();
    const read = new Set<string>();
    const resolveUnread = (name: string): RelationPrivacy | undefined => {
      if (/^\d+$/.test(name)) return this.#seen.facts(Number(name)) && model.relation(Number(name));
      names.add(name);
      const oid = this.#seen.oidOf(name);
      return oid === undefined ? undefined : model.relation(oid);
    };
    const rewrite = (sql: string, params: readonly (TextParam | undefined)[] = []): Rewritten =>
      rewriteStatement(sql, this.#parse(sql), {
        parser: this.parser,
        hidesNames: this.#seen.rules.hiddenPatterns.length > 0,
        resolve: (name) => {
          read.add(name);
          return resolveUnread(name);
        },
        resolveUnread,
        supplied: (number) => (params[number - 1] === undefined ? undefined : suppliedIn(params[number - 1] ?? null)),
        extraValues: (number) => extraValuesIn(params[number - 1]),
      });
    const verdict = this.#judge.verdictOn(statement, hasSnapshot);
    const { value: rewritten, restsOn } = model.tracing(() => {
      const own = this.#withStored(rewrite(statement.sql, statement.params), rewrite);
      if (verdict.reach.outdated.length > 0) throw changedSinceSnapshot();
      return { ...own, hazards: new Set([...own.hazards, ...judgeRoutines(verdict.reach, model)]) };
    });
    refuseTellingPlan(rewritten.node, rewritten.hazards);
    const volatileRoutines = verdict.reach.functions.flatMap(({ routine }) => (routine.isVolatile ? routine.oid : []));
    // Whatever may write is judged again by its syntax tree, literals and all.
    const isQuery = "SelectStmt" in rewritten.node && rewritten.writes.length + volatileRoutines.length === 0;
    const oids = [...restsOn];
    const needsCheck = names.size > 0 || oids.length > 0 || "FetchStmt" in rewritten.node;
    const needsKey = needsCheck && (!isQuery || rewritten.sql.includes(KEY_SETTING));
    // Another session may be about to commit a change to one that isn't replaced by a list of its columns.
    const open = [...read]
      .flatMap((name) => this.#seen.oidOf(name) ?? [])
      .filter((oid) => !model.relation(oid).isPrivate);
    const checks = [
      ...this.#judge.checksOf([verdict]),
      ...(open.length > 0 ? [{ watchable: LOCKED_BY_NAME, ...waitFor(open) }] : []),
      ...(needsCheck ? [this.#seen.check([...names], oids)] : []),
      ...(needsKey ? [keySetting(this.key)] : []),
    ];
    return {
      ...rewritten,
      oids,
      checks,
      volatileRoutines,
      freeLiterals: isQuery ? rewritten.freeLiterals : new Set(),
    };
  }

  /** The server reads a prepared statement anew when the catalog changes, so it must still be rewritten as it was. */
  #withStored(
    own: Rewritten,
    rewrite: (sql: string, params: readonly (TextParam | undefined)[]) => Rewritten,
  ): Rewritten {
    const cursor = as("FetchStmt", own.node)?.portalname;
    if (cursor) return { ...own, outputs: this.#cursors.get(cursor) ?? [], hazards: new Set(["errors"]) };
    const execute = executeIn(own.node);
    if (!execute) return own;
    const { name = "", params = [] } = execute;
    const prepared = this.#prepared.get(name);
    if (!prepared) throw new SqlError({ sqlstate: "26000", message: `prepared statement "${name}" does not exist` });
    const now = rewrite(prepared.typed, params.map(argumentOf));
    if (now.sql !== prepared.sent)
      throw privacyRefused(
        `${name} was prepared for other tables or other kinds of arguments`,
        "Send the statement itself, or prepare it again.",
      );
    return {
      ...now,
      sql: own.sql,
      splices: own.splices,
      node: own.node,
      originalPosition: own.originalPosition,
      outputs: "ExecuteStmt" in own.node ? now.outputs : [],
    };
  }
}

/** One that isn't a literal could be a real value, or an array of any number of them. */
const COMPUTED = `{${",".repeat(MAX_LOOKUPS)}?}`;

function argumentOf(node: Node): TextParam {
  const bare = as("TypeCast", node)?.arg ?? node;
  if ("A_ArrayExpr" in bare) return arrayText((bare.A_ArrayExpr.elements ?? []).map(argumentOf));
  const constant = as("A_Const", bare);
  return constant?.isnull ? null : (constant?.fval?.fval ?? textOf(node) ?? COMPUTED);
}

export const executeIn = (node: Node) => as("ExecuteStmt", as("ExplainStmt", node)?.query ?? node);
const executedName = (node: Node): string | undefined => executeIn(node)?.name;
const usedName = (node: Node): string | undefined => executedName(node) ?? as("FetchStmt", node)?.portalname;
