// Follows a statement's names through the catalog.

import { readsNamed, runsText } from "../sql/builtins.ts";
import { isListed, isSuspectName, SQL_BUILDERS } from "../sql/extensions.ts";
import { ident } from "../sql/quote.ts";
import { type CatalogRow, KeySet, type Uses } from "./catalog.ts";
import type { CallMention, Dialect, MentionedName, Mentions, OperatorMention } from "./mention-kinds.ts";
import { mentionsInStored, nameIn } from "./mentions.ts";
import type { Reach, Search, Stage } from "./reach.ts";
import type { Named, Routine, SourceName } from "./rows.ts";
import { canMean, type NameScope, passesHiding, pathOf, takes, within, writingStage } from "./scope.ts";
import { goesOnFromWrite } from "./setting-tokens.ts";
import { FIRST_USER_OID } from "./sources.ts";
import { setsPath } from "./token-reader.ts";
import { TypesInPlay } from "./types-in-play.ts";

export function reachOf(mentions: readonly Mentions[], stage: Stage, search: Search): Reach {
  return new Walk(search).from(mentions, { stage, path: "session", role: "session" });
}

const FUNCTION_FIELD = /^:\w*(funcid|fnoid)/;
/** These make a value of an argument's type out of text or of another argument. */
const CONVERTS = /populate_record|^array_|^(lag|lead)$/;

class Walk {
  readonly #reach: Reach = {
    relations: [],
    catalogs: [],
    functions: [],
    calls: [],
    commands: [],
    settings: [],
    runsUnreadSql: false,
    outdated: [],
    keys: new KeySet(),
  };
  readonly #visited = new Set<string>();
  readonly #queue: (() => void)[] = [];
  /** Steps that are taken only if something else turns up. */
  #waiting: (readonly [isDue: () => boolean, step: () => void])[] = [];
  readonly #types: TypesInPlay;
  #isDynamic = false;
  #changesPath = false;

  constructor(readonly search: Search) {
    this.#types = new TypesInPlay(search.isThorough, (oid) => this.#rows("type", oid)[0]);
  }

  /** Breadth first, so that each path is a shortest one. */
  from(readings: readonly Mentions[], scope: NameScope): Reach {
    for (const mentions of readings) this.#text(mentions, scope);
    if (readings.some(namesAnything)) this.#conversions(scope);
    while (this.#queue.length > 0) {
      for (const step of this.#queue) step();
      this.#queue.length = 0;
      this.#waiting = this.#waiting.filter(([isDue, step]) => !(isDue() && this.#queue.push(step)));
    }
    return this.#reach;
  }

  #rows<Source extends SourceName>(source: Source, key: string | number = ""): readonly CatalogRow<Source>[] {
    this.#reach.keys.add(source, String(key));
    return this.search.catalog.rows(source, String(key));
  }

  #when(isDue: () => boolean, step: () => void): void {
    if (isDue()) this.#queue.push(step);
    else this.#waiting.push([isDue, step]);
  }

  #once(what: string, { stage, path, role, viewOwner }: NameScope, step: () => void): void {
    const id = `${what} ${stage} ${path} ${role} ${viewOwner}`;
    if (this.#visited.has(id)) return;
    this.#visited.add(id);
    this.#queue.push(step);
  }

  #ifMeant(name: MentionedName, found: Named, scope: NameScope, step: () => void): void {
    if (canMean(name, found, scope)) step();
    // A function's names are looked up as it runs, by when the statement may have changed the path.
    else if (scope.from && name.schema === undefined) this.#when(() => this.#changesPath, step);
  }

  #text(mentions: Mentions, scope: NameScope): void {
    this.#changesPath ||= mentions.changesPath;
    this.#types.mayConvert ||= mentions.buildsArrays;
    for (const name of mentions.relations) this.#relationNamed(name, name.isWritten, scope);
    for (const call of mentions.calls) this.#call(call, scope);
    for (const operator of mentions.operators) this.#operatorNamed(operator, scope);
    // Functions compare values too, as max() and array_position() do.
    if (mentions.calls.length > 0) this.#operatorNamed({ name: "=", isTyped: [true, true] }, scope);
    for (const name of mentions.types) this.#typeNamed(name, scope);
    for (const name of mentions.preparedStatements) this.#stored("preparedStatement", name, scope);
    for (const name of mentions.cursors) this.#stored("cursor", name, scope);
    if (scope.from) for (const word of mentions.commands) this.#reach.commands.push({ ...scope, word });
    for (const setting of mentions.settings) this.#reach.settings.push({ ...scope, ...setting });
    this.#reach.runsUnreadSql ||= mentions.buildsAnySql;
    if (mentions.isDynamic) this.#dynamic(mentions.literals, scope);
  }

  #source(text: string, dialect: Dialect, scope: NameScope): void {
    for (const mentions of mentionsInStored(text, dialect)) this.#text(mentions, scope);
  }

  /** SQL that is built at run time can't be known, but the strings that it may be built from can. */
  #dynamic(literals: readonly (string | undefined)[], scope: NameScope, arePassed = false): void {
    this.#isDynamic = true;
    for (const text of literals) {
      if (!text) continue;
      const mayBeBareSet = arePassed ? /^\s*reset\s+all\b|set_config/i.test(text) : !goesOnFromWrite(text, literals);
      this.#once(`scrap ${mayBeBareSet} ${text}`, scope, () => {
        for (const mentions of mentionsInStored(text, "scrap")) {
          // A setting with no name gets a read refused unrun. That is too much for a search term such as 'set 2'.
          const settings = mentions.settings.filter(({ name }) => mayBeBareSet || name !== undefined);
          this.#text({ ...mentions, settings }, scope);
        }
        // As format's %I would quote it.
        if (text.length < 64) this.#relationNamed({ name: text }, false, scope);
      });
    }
  }

  #stored(source: "preparedStatement" | "cursor", name: string, scope: NameScope): void {
    // A cursor keeps the meaning that its names had when it was opened.
    const inner =
      source === "cursor"
        ? within(scope, `cursor ${name}`, { path: "any", role: "any" })
        : within(scope, `prepared statement ${name}`);
    for (const { sql } of this.#rows(source, name)) {
      this.#once(`${source} ${name}`, inner, () => {
        for (const mentions of mentionsInStored(sql, "sql")) this.#text({ ...mentions, commands: [] }, inner);
      });
    }
  }

  #checkSnapshot({ schema, name }: MentionedName): void {
    if (!this.search.hasSnapshot) return;
    const quoted = [schema, name].flatMap((part) => (part ? ident(part) : [])).join(".");
    if (this.#rows("newer", quoted).length > 0) this.#reach.outdated.push(name);
  }

  #relationNamed(name: MentionedName, isWritten: boolean, scope: NameScope): void {
    const { isThorough } = this.search;
    if (scope.stage === "parse" && !isThorough) return;
    if (name.name.startsWith("pg_")) this.#reach.catalogs.push({ ...scope, name: name.name });
    if (name.schema?.startsWith("agent_gate"))
      this.#reach.catalogs.push({ ...scope, name: `${name.schema}.${name.name}` });
    const source = scope.from || isThorough ? "relation" : isWritten ? "writtenRelation" : "readRelation";
    this.#checkSnapshot(name);
    for (const found of this.#rows(source, name.name)) {
      const writing = isWritten ? writingStage(found, scope) : undefined;
      this.#ifMeant(name, found, scope, () => this.#relation(found.oid, scope, writing));
    }
  }

  /** `writing` is how far a write to the relation gets, if there is one. */
  #relation(oid: number, scope: NameScope, writing?: Stage): void {
    // Each function that reads it is listed, even if the statement reads it too.
    this.#once(`relation ${oid} ${writing} ${scope.from?.routine?.oid}`, scope, () => {
      const columns = this.search.isThorough ? this.#rows("column", oid) : [];
      this.#reach.relations.push({ ...scope, oid, columns });
      for (const { type } of columns) this.#types.add(type, writing ? "converted" : "held");
      if (scope.stage === "parse") return;

      for (const rule of this.#rows("rule", oid)) {
        const stage = rule.isView ? scope.stage : writing;
        const label = rule.isView ? `view ${rule.relation}` : `rule ${rule.name} on ${rule.relation}`;
        if (stage) this.#uses(rule, within(scope, label, { stage, viewOwner: rule.runsAs }), writing);
      }
      for (const policy of this.#rows("policy", oid)) {
        const stage = policy.isForReads ? scope.stage : writing;
        const binds = (): boolean =>
          scope.viewOwner
            ? scope.viewOwner !== policy.exempt
            : policy.bindsSession || scope.role === "any" || (this.#changesPath && scope.from !== undefined);
        const label = `policy ${policy.name} on ${policy.relation}`;
        if (stage) this.#when(binds, () => this.#uses(policy, within(scope, label, { stage })));
      }
      this.#scan(oid, scope);
      for (const each of writing ? this.#rows("default", oid) : []) {
        this.#uses(each, within(scope, `default of ${each.column}`, { stage: writing }));
      }
    });
  }

  /** What planning and running a scan of the table can run. Its partitions and children are scanned with it. */
  #scan(oid: number, scope: NameScope): void {
    for (const each of this.#rows("folded", oid)) this.#uses(each, within(scope, each.label, { stage: "plan" }));
    for (const { relation, runsProgram } of this.#rows("foreign", oid)) {
      this.#reach.runsUnreadSql = true;
      if (runsProgram) this.#reach.commands.push({ ...within(scope, `foreign table ${relation}`), word: "copy" });
    }
    for (const child of this.#rows("child", oid))
      this.#once(`scan ${child.oid}`, scope, () => this.#scan(child.oid, scope));
  }

  /** Follows parsed expressions, in which every name has been resolved. */
  #uses(row: Uses & { readonly isOutdated?: boolean | null }, scope: NameScope, writing?: Stage): void {
    if (row.isOutdated) this.#reach.outdated.push(scope.from?.label ?? "");
    for (const reference of row.references ?? []) {
      for (const oid of reference.match(/\d+/g)?.map(Number) ?? []) {
        if (oid < FIRST_USER_OID) continue;
        if (FUNCTION_FIELD.test(reference)) this.#function(oid, scope);
        else if (reference.startsWith(":relid")) this.#relation(oid, scope, writing);
        else if (reference.includes("type")) this.#types.add(oid, "converted");
        else for (const operator of this.#rows("operator", oid)) this.#operator(operator, scope);
      }
    }
    for (const name of row.catalogs ?? []) this.#reach.catalogs.push({ ...scope, name });
    const strings = (): string[] => (row.strings ?? []).map(textOfBytes);
    for (const [name, count] of row.builtins ?? []) {
      this.#reach.calls.push({ ...scope, name, literals: Array(count).fill(undefined), routines: [] });
      this.#changesPath ||= name === "set_config";
      if (name === "set_config") this.#reach.settings.push(scope);
      this.#types.mayConvert ||= CONVERTS.test(name);
      if (runsText(name, count)) this.#dynamic(strings(), scope);
    }
    if (row.references?.some((reference) => FUNCTION_FIELD.test(reference))) this.#passes(strings, scope);
  }

  /** A string that is passed to a function may end up in the SQL that some function builds. */
  #passes(literals: () => readonly (string | undefined)[], scope: NameScope): void {
    this.#when(
      () => this.#isDynamic,
      () => this.#dynamic(literals(), within(scope, "SQL in a string"), true),
    );
  }

  #call(call: CallMention, scope: NameScope): void {
    if (scope.stage === "parse" && !this.search.isThorough) return;
    const { name, literals, syntax } = call;
    const routines: Routine[] = [];
    if (syntax !== "row") this.#reach.calls.push({ ...scope, name, literals, routines });
    this.#checkSnapshot(call);
    for (const found of this.#rows(isSuspectName(name) ? "anyFunctionName" : "functionName", name)) {
      const step = (): void => {
        const [routine] = this.#rows("function", found.oid);
        if (!routine || !takes(routine, call)) return;
        routines.push(routine);
        this.#function(found.oid, scope);
        this.#passes(() => literals, scope);
      };
      const [hidden] = !found.isVisible && found.mayBeOnPath ? this.#rows("function", found.oid) : [];
      this.#ifMeant(call, hidden && passesHiding(hidden, call) ? { ...found, isVisible: true } : found, scope, step);
    }
    if (syntax !== "call") return;
    // `t(x)` converts x to the type t.
    if (literals.length === 1) this.#typeNamed(call, scope);
    this.#changesPath ||= name === "set_config" && setsPath(literals[0]);
    this.#types.mayConvert ||= CONVERTS.test(name);
    if (name.includes("json")) this.#types.noteJson();
    if (runsText(name, literals.length)) this.#dynamic(literals, within(scope, `${name}()`, { stage: "run" }));
    const read = readsNamed(name) && nameIn(literals[0]);
    if (read) {
      const inner = within(scope, `${name}()`, { stage: "run" });
      if (name.startsWith("cursor")) this.#stored("cursor", literals[0] as string, inner);
      else this.#relationNamed(read, false, inner);
    }
  }

  #function(oid: number, outer: NameScope): void {
    this.#once(`function ${oid}`, outer, () => {
      const [routine] = this.#rows("function", oid);
      if (!routine) return;
      for (const type of routine.types) this.#types.add(type, "converted");
      if (outer.stage === "parse") return;
      const stage = routine.isVolatile || routine.isAggregate ? outer.stage : "run";
      const hop = { label: `${routine.schema}.${routine.name}()`, from: outer.from, routine };
      this.#reach.functions.push({ ...hop, stage });
      // The planner puts the body of a SQL function in place of its call.
      if (this.search.stopsAt(routine) || (stage === "plan" && routine.language !== "sql")) return;

      const role = routine.changesRole ? "any" : outer.role;
      const scope: NameScope = { from: hop, stage, role, path: pathOf(routine, outer) };
      const source = Buffer.from(routine.source, "hex").toString();
      this.#uses(routine, scope, stage === "run" ? "plan" : stage);
      if (routine.language === "sql" || routine.language === "plpgsql") this.#source(source, routine.language, scope);
      else if (routine.language !== "c" && routine.language !== "internal") this.#foreign(source, scope);
      else if (runsText(routine.name, routine.minArguments) || isListed(SQL_BUILDERS, routine)) this.#isDynamic = true;
    });
  }

  /** In another language, SQL can only be in strings. Its quotes aren't ours, so the text between any two may be one. */
  #foreign(source: string, scope: NameScope): void {
    const strings = source.split(/["`]/).flatMap((part) => [part, ...part.split("'")]);
    this.#dynamic(
      strings.filter((text) => /\b(select|from)\b|^\s*(re)?set\s/i.test(text)),
      scope,
    );
  }

  #operatorNamed(mention: OperatorMention, scope: NameScope): void {
    if (scope.stage === "parse") return;
    this.#once(`operator ${mention.schema} ${mention.name} ${mention.isTyped}`, scope, () => {
      for (const found of this.#rows("operatorName", mention.name)) {
        const step = (): void => {
          this.#when(
            () => this.#types.allow(found, mention),
            () => this.#operator(found, scope),
          );
        };
        // Sorting and grouping find a type's `=` wherever it is.
        if (mention.name === "=" && !mention.schema && found.needs[0]) step();
        else this.#ifMeant(mention, found, scope, step);
      }
    });
  }

  #operator(operator: CatalogRow<"operator">, scope: NameScope): void {
    for (const type of operator.types) this.#types.add(type, "converted");
    this.#uses(operator, within(scope, `operator ${operator.schema}.${operator.name}`));
  }

  #typeNamed(name: MentionedName, scope: NameScope): void {
    if (!this.search.isThorough) return;
    this.#types.noteName(name.name);
    for (const found of this.#rows("typeName", name.name)) {
      this.#ifMeant(name, found, scope, () => this.#types.add(found.oid, "converted"));
    }
  }

  /** Casts and the checks of domains run without being named. */
  #conversions(scope: NameScope): void {
    for (const check of this.#rows("domainCheck")) {
      this.#when(
        () => this.#types.isConvertedTo(check.type),
        () => this.#uses(check, within(scope, `domain ${check.name}`, { stage: "run" })),
      );
    }
    for (const cast of scope.stage === "parse" ? [] : this.#rows("cast")) {
      this.#when(
        () => this.#types.mayCast(cast),
        () => this.#uses(cast, within(scope, `cast from ${cast.sourceName} to ${cast.targetName}`)),
      );
    }
  }
}

const namesAnything = ({ relations, calls, operators, types, preparedStatements, cursors }: Mentions): boolean =>
  [relations, calls, operators, types, preparedStatements, cursors].some(({ length }) => length > 0);

const textOfBytes = (bytes: string): string => Buffer.from(bytes.trim().split(" ").slice(4).map(Number)).toString();
