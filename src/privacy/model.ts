// Works out what the rules come to for a relation: from its own names, its parents and children, the keys that it
// copies, and what its definition, generated columns and policies read.
import type { RangeVar } from "libpg-query";
import { Failure, SqlError } from "../protocol/errors.ts";
import type { Parser } from "../sql/parser.ts";
import { ident } from "../sql/quote.ts";
import { catalogFilter, columnFilter } from "./catalog-filter.ts";
import type { RelationFacts, SeenColumn, SeenRelations } from "./facts.ts";
import { familyOfType } from "./pseudonym.ts";
import type { ColumnPrivacy, Hazard, RelationPrivacy } from "./relation.ts";
import { type Lineage, lineageOf } from "./rewrite/lineage.ts";
import { GAP, known, type Output, type OutputList } from "./rewrite/taint.ts";
import type { Level } from "./rules.ts";
import { isCatalog, isWithheldCatalogColumn, whyUnreadable } from "./system.ts";
import { ADDED, CLEAR, computed, strictest, type Treatment } from "./treatment.ts";

const UNFOLLOWABLE: Lineage = { refusal: "has a definition that can't be followed", hazards: new Set() };

export function changedSinceSnapshot(): Failure {
  return new Failure("state_changed", "a table or view that the statement reads has changed since its snapshot", {
    hint: "End the transaction, and send the statement in a new one.",
  });
}

/** It holds until the catalog is next read. Its methods throw `NotYetSeen` for what has yet to be. */
export class PrivacyModel {
  /** The relations on which all answers so far rest. */
  #restsOn = new Set<number>();
  readonly #known = new Map<string, { readonly value: unknown; readonly restsOn: ReadonlySet<number> }>();
  readonly #pending = new Set<string>();
  #cycles = 0;

  constructor(
    readonly seen: SeenRelations,
    readonly parser: Parser,
  ) {}

  /** The result of `work`, and the relations that it rests on. */
  tracing<T>(work: () => T): { readonly value: T; readonly restsOn: ReadonlySet<number> } {
    const [outer, restsOn] = [this.#restsOn, new Set<number>()];
    this.#restsOn = restsOn;
    try {
      return { value: work(), restsOn };
    } finally {
      this.#restsOn = outer;
    }
  }

  /** What a policy reads depends on who asks, and inside a view that is the view's owner. */
  relation(oid: number, isInView = false): RelationPrivacy {
    const facts = this.#facts(oid);
    const bare = (): RelationPrivacy =>
      this.#remembered(
        `${oid}`,
        () => this.#relation(facts),
        () => this.#refused(facts, "is defined by itself"),
      );
    if (facts.policies.length === 0 || !(isInView || facts.isUnderPolicies)) return bare();
    return this.#remembered(`${oid} policies`, () => this.#withPolicies(bare(), facts), bare);
  }

  #remembered<T>(id: string, work: () => T, inCycle: () => T): T {
    if (this.#pending.has(id)) {
      this.#cycles++;
      return inCycle();
    }
    const cycles = this.#cycles;
    this.#pending.add(id);
    try {
      const answer = this.#known.get(id) ?? this.tracing(work);
      // An answer from inside a cycle lacks what the rest of the cycle adds.
      if (cycles === this.#cycles || this.#pending.size === 1) this.#known.set(id, answer);
      for (const oid of answer.restsOn) this.#restsOn.add(oid);
      return answer.value as T;
    } finally {
      this.#pending.delete(id);
    }
  }

  #facts(oid: number): RelationFacts {
    const facts = this.seen.facts(oid);
    if (!facts) throw changedSinceSnapshot();
    this.#restsOn.add(oid);
    return facts;
  }

  #kin(facts: RelationFacts, way: "parents" | "children"): RelationFacts[] {
    return facts[way].map((oid) => this.#facts(oid)).flatMap((next) => [next, ...this.#kin(next, way)]);
  }

  /** A parent shows its children's rows, and a child holds some of its parent's. */
  #treatment(facts: RelationFacts, name: string): Treatment {
    // Most columns rest on no other, and so are in no cycle and not worth remembering.
    if (standsAlone(facts, name)) return this.#named(facts, name);
    const ofFamily = (): Treatment =>
      strictest(
        [facts, ...this.#kin(facts, "parents"), ...this.#kin(facts, "children")].flatMap((each) =>
          this.#own(each, name),
        ),
      );
    return this.#remembered(`${facts.oid}.${name}`, ofFamily, () => CLEAR);
  }

  #own(facts: RelationFacts, name: string): Treatment[] {
    const column = facts.columns.find((each) => each.name === name);
    if (!column) return [];
    const copied = facts.foreignKeys
      .filter((key) => key.column === column.number)
      .map(({ relation, referenced }) => this.#numbered(this.#facts(relation), referenced));
    return [this.#generated(facts, column), ...copied, this.#named(facts, name)];
  }

  #named({ schema, name }: RelationFacts, column: string): Treatment {
    const { rules } = this.seen;
    const level = rules.levelOf(schema, name, column);
    return { level, salt: level === "masked" && rules.isAdded(schema, name, column) ? ADDED : undefined };
  }

  #numbered(facts: RelationFacts, number: number): Treatment {
    const column = facts.columns.find((each) => each.number === number);
    return column ? this.#treatment(facts, column.name) : CLEAR;
  }

  #generated(facts: RelationFacts, { name, number: own, generated }: SeenColumn): Treatment {
    if (!generated?.from.some((number) => this.#numbered(facts, number).level !== "clear")) return CLEAR;
    const sources = facts.columns.filter(({ number }) => generated.from.includes(number));
    const self = this.#described(
      facts,
      sources.map((column) => columnOf(column, this.#treatment(facts, column.name))),
    );
    const output = this.lineage(`select ${generated.sql} from t`, () => self).outputs?.[0];
    return computed(output, [facts.schema, facts.name, name], facts.primaryKey.join() === `${own}`);
  }

  #described(
    facts: RelationFacts,
    columns: readonly ColumnPrivacy[],
    more: Partial<RelationPrivacy> = {},
  ): RelationPrivacy {
    const { oid, schema, name, kind } = facts;
    const { isHidden = false, refusal, hazards = new Set<Hazard>(), rowFilter, isDetermined } = more;
    const isPrivate =
      isHidden ||
      Boolean(refusal ?? rowFilter) ||
      hazards.has("order") ||
      columns.some(({ level }) => level !== "clear");
    const primaryKey = columns.filter(({ number }) => facts.primaryKey.includes(number));
    const isKeyUnique = primaryKey.length > 0 && (kind === "p" || facts.children.length === 0);
    return {
      oid,
      schema,
      name,
      kind,
      columns,
      primaryKey,
      isKeyUnique,
      isHidden,
      refusal,
      isPrivate,
      hazards,
      rowFilter,
      isDetermined,
    };
  }

  #refused(facts: RelationFacts, refusal: string): RelationPrivacy {
    return this.#described(facts, [], { refusal });
  }

  #relation(facts: RelationFacts): RelationPrivacy {
    const { schema, name } = facts;
    const { rules } = this.seen;
    if (isCatalog(schema)) {
      const columns = facts.columns.map((each) => ({
        ...columnOf(each, isWithheldCatalogColumn(name, each.name) ? { level: "withheld" } : CLEAR),
        shownIf: columnFilter(facts, each.name, rules),
      }));
      const rowFilter = catalogFilter(facts, rules);
      const hazards = new Set<Hazard>(rowFilter ? ["omissions"] : []);
      return this.#described(facts, columns, { refusal: whyUnreadable(schema, name), rowFilter, hazards });
    }
    const [parents, children] = [this.#kin(facts, "parents"), this.#kin(facts, "children")];
    const isHidden = (each: RelationFacts): boolean => rules.hidesTable(each.schema, each.name);
    const view = facts.definition === null ? undefined : this.lineage(facts.definition, this.#readBy(facts));
    const columns = facts.columns.map((column, at) => {
      const inherited = view && computed(view.outputs?.[at], [schema, name, column.name]);
      const own = this.#treatment(facts, column.name);
      return columnOf(column, inherited ? strictest([inherited, own]) : own);
    });
    const levelOf = (of: RelationFacts, number: number): Level =>
      (of === facts ? (columns.find((column) => column.number === number) ?? CLEAR) : this.#numbered(of, number)).level;
    const isPrivate = (of: RelationFacts, number: number): boolean => levelOf(of, number) !== "clear";
    const isCut = (each: RelationFacts): boolean => each.partitionKey.some((number) => isPrivate(each, number));

    const hazards = new Set(view?.hazards);
    if (facts.callsReader) hazards.add("calls");
    // Its rows were stored in the order of whatever plan made them.
    if (facts.kind === "m" && hazards.has("indexOnlyScan")) hazards.add("order");
    if (facts.kind === "m") hazards.delete("steps");
    if (columns.some(({ level }) => level !== "clear")) hazards.add("sizes");
    if (columns.some(({ level }) => level === "hidden")) hazards.add("names");
    for (const each of [facts, ...children]) {
      if (isCut(each)) hazards.add("order").add("partitions");
      for (const { keys, isClustered, isPartial } of each.indexes) {
        if (!keys.some((number) => isPrivate(each, number))) continue;
        hazards.add("indexOnlyScan");
        // A condition can reach one key, and the rows then come in the order of the next.
        const isReachable = keys.some((number) => /clear|lookup/.test(levelOf(each, number)));
        if (isPartial || (isReachable && keys.length > 1)) hazards.add("indexScan");
        if (isClustered) hazards.add("order");
      }
    }
    const served = facts.serves.map(({ relation, column, isOwner }) => {
      const table = this.relation(relation);
      return { isOwner, level: table.isHidden ? "hidden" : this.#numbered(this.#facts(relation), column).level };
    });
    const refusals = [
      served.some(({ level }) => level !== "clear") && "holds the values of a private column",
      whyUnreadable(schema, name),
      view?.refusal,
      facts.selectsSets && hazards.has("errors") && "may have a row for each part of a private value",
      facts.kind === "m" && hazards.has("calls") && "was filled by functions that may have read private values",
      children.some(isHidden) && "includes rows that are private",
      parents.some(isCut) && "is a partition whose rows are chosen by a private column; read its parent",
      facts.kind === "f" &&
        parents.length === 0 &&
        !rules.namesTable(schema, name) &&
        "is a foreign table, whose source can't be followed, and no rule names it",
    ];
    const refusal = refusals.find((each): each is string => Boolean(each));
    return this.#described(facts, columns, {
      isHidden:
        [facts, ...parents].some(isHidden) ||
        served.some(({ isOwner, level }) => isOwner && level === "hidden") ||
        view?.readsHidden,
      refusal,
      hazards,
      isDetermined: view?.outputs && dependenciesOf(view.outputs, columns),
    });
  }

  #withPolicies(bare: RelationPrivacy, facts: RelationFacts): RelationPrivacy {
    const read = this.#readBy(facts);
    const hazards = new Set(bare.hazards);
    for (const { name, sql } of facts.policies) {
      // The schema keeps this apart from any table that the policy itself names.
      const lineage = this.lineage(`select from pg_temp.${ident(facts.name)} where ${sql}`, (table) =>
        table.schemaname === "pg_temp" ? bare : read(table),
      );
      if (lineage.refusal)
        return { ...bare, isPrivate: true, refusal: `has the policy ${name}, which ${lineage.refusal}` };
      for (const hazard of ["errors", "steps", "indexScan"] as const)
        if (lineage.hazards.has(hazard)) hazards.add(hazard);
    }
    return { ...bare, hazards };
  }

  #readBy({ reads }: RelationFacts): (table: RangeVar) => RelationPrivacy | undefined {
    return ({ schemaname, relname }) => {
      const found = reads.find(
        ({ schema, name, isVisible }) => name === relname && (schemaname ? schema === schemaname : isVisible),
      );
      return found && this.relation(found.oid, true);
    };
  }

  /** Of a stored query. */
  lineage(sql: string, resolve: (table: RangeVar) => RelationPrivacy | undefined): Lineage {
    try {
      const [first, second] = this.parser.parse(sql);
      return first?.stmt && !second ? lineageOf(first.stmt, resolve) : UNFOLLOWABLE;
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      return UNFOLLOWABLE;
    }
  }
}

function standsAlone({ parents, children, columns, foreignKeys }: RelationFacts, name: string): boolean {
  const column = parents.length + children.length === 0 && columns.find((each) => each.name === name);
  return !!column && !column.generated && !foreignKeys.some((key) => key.column === column.number);
}

function dependenciesOf(outputs: OutputList, columns: readonly ColumnPrivacy[]): RelationPrivacy["isDetermined"] {
  const outputsOf = (some: readonly ColumnPrivacy[]): Output[] =>
    known(some.flatMap((column) => outputs[columns.indexOf(column)] ?? []));
  if (outputs.includes(GAP)) return undefined;
  return (column, keys) => outputsOf([column])[0]?.isDeterminedBy?.(outputsOf(keys)) === true;
}

function columnOf(
  { name, number, type, typeSchema, isExact, generated }: SeenColumn,
  { level, salt, isBlank }: Treatment,
): ColumnPrivacy {
  const isBuiltIn = typeSchema === "pg_catalog" || type === "citext" || type === "enum";
  const family = isBlank ? "blank" : isExact && isBuiltIn ? familyOfType(type) : "opaque";
  return {
    name,
    number,
    level,
    type,
    family,
    salt,
    isPadded: type === "bpchar" || undefined,
    operatorSchema: type === "citext" ? typeSchema : "pg_catalog",
    isGenerated: generated !== null,
  };
}
