// Another way to the same schema, whose slow steps block nobody. It is spliced from the statement's own text.
import type { AlterTableCmd, Constraint } from "libpg-query";
import { timeoutMs } from "../../../sql/assignments.ts";
import { as } from "../../../sql/parser.ts";
import { literal } from "../../../sql/quote.ts";
import { nameParts } from "../names.ts";
import { commandsOf } from "../subjects.ts";
import { constraintsOf } from "./columns.ts";
import type { Forecast, SlowPart } from "./forecast.ts";
import { generatedName } from "./naming.ts";
import type { SchemaColumn, SchemaRelation } from "./objects.ts";
import { Tokens } from "./tokens.ts";

/** A `brief` step takes a blocking lock for a moment. A `concurrent` one must not time out, or it leaves an invalid index. */
type SaferStep = readonly [kind: "brief" | "long" | "concurrent", sql: string];

const LOCK_TIMEOUT = "'2s'";

/** It keeps a lock timeout that is in force, and lifts it only for the concurrent steps. */
function scriptOf(steps: readonly SaferStep[], { circumstances: { lockTimeout } }: Forecast): string {
  const own = lockTimeout && timeoutMs(lockTimeout) !== 0 ? literal(lockTimeout) : undefined;
  const lines = steps.some(([kind]) => kind === "long") ? ["set statement_timeout = 0"] : [];
  let timeout = own ? undefined : "0";
  for (const [kind, sql] of steps) {
    const wanted = kind === "brief" ? (own ?? LOCK_TIMEOUT) : kind === "concurrent" ? "0" : timeout;
    if (wanted !== timeout) lines.push(`set lock_timeout = ${wanted}`);
    timeout = wanted;
    lines.push(sql);
  }
  if (own && timeout === "0") lines.push(`set lock_timeout = ${own}`);
  return lines.map((line) => `${line};`).join("\n");
}

const tokensOf = ({ sql, circumstances }: Forecast): Tokens => Tokens.of(sql, circumstances.parser);

/** For a statement that is instant, but may queue for its lock. */
export function patientForm(forecast: Forecast): string {
  const tokens = tokensOf(forecast);
  const { removeType, objects = [], behavior } = as("DropStmt", forecast.statement) ?? {};
  const isOnOneTable =
    forecast.locks.size === 1 && ![...forecast.locks.keys()].some((each) => (each as SchemaRelation).isPartitioned);
  const mayBeConcurrent =
    removeType === "OBJECT_INDEX" && objects.length === 1 && behavior !== "DROP_CASCADE" && isOnOneTable;
  return scriptOf(
    [mayBeConcurrent ? ["concurrent", tokens.with("concurrently", /^index$/i)] : ["brief", `${tokens}`]],
    forecast,
  );
}

/** For a statement that scans or rewrites under a blocking lock. Undefined if there is no such form. */
export function saferForm(forecast: Forecast): string | undefined {
  const steps = forecast.isOpaque ? undefined : stepsFor(forecast, tokensOf(forecast));
  return steps && scriptOf(steps, forecast);
}

function stepsFor(forecast: Forecast, tokens: Tokens): SaferStep[] | undefined {
  const { statement, model } = forecast;
  if ("AlterTableStmt" in statement) return new SaferAlter(forecast, tokens).steps();
  if ("IndexStmt" in statement) return indexSteps(forecast, tokens);
  if ("ReindexStmt" in statement) {
    const excludes = [...forecast.works.keys()].some(({ constraints }) => constraints.some(({ form }) => form === "x"));
    return excludes ? undefined : [["concurrent", tokens.with("concurrently", /^(index|table)$/i)]];
  }
  const refresh = as("RefreshMatViewStmt", statement);
  const view = refresh && !refresh.concurrent && !refresh.skipData ? model.relation(refresh.relation) : undefined;
  const hasKey = view?.rows && view.indexes.some(({ isUnique, isPlain, isValid }) => isUnique && isPlain && isValid);
  return hasKey ? [["long", tokens.with("concurrently", /^view$/i)]] : undefined;
}

/** An index on a partitioned table adopts those that its partitions already have. */
function indexSteps({ statement, model, works }: Forecast, tokens: Tokens): SaferStep[] | undefined {
  const { relation, unique } = as("IndexStmt", statement) ?? {};
  if (!model.relation(relation)?.isPartitioned) return [["concurrent", tokens.with("concurrently", /^index$/i)]];
  if ([...works.values()].includes("unknown")) return undefined;
  const definition = tokens.slice(tokens.afterName(relation?.location));
  const create = `create ${unique ? "unique " : ""}index concurrently on`;
  const partitions = [...works.keys()].map(
    (each): SaferStep => ["concurrent", `${create} ${model.fullName(each)} ${definition}`],
  );
  return [...partitions, ["brief", `${tokens}`]];
}

type ConstraintPart = Extract<SlowPart, { constraint: Constraint }>;

/** These may need the key or the NOT NULL that the statement adds, which would come too late for them. */
const NEEDS_SLOW_PART = /^AT_(AddIdentity|ReplicaIdentity|ClusterOn)$/;

/** Keeps the quick commands of an ALTER TABLE together, and does the slow ones after it. */
class SaferAlter {
  readonly #head: string;
  readonly #texts: Tokens[];
  readonly #commands: AlterTableCmd[];
  readonly #table: SchemaRelation | undefined;
  readonly #isOnly: boolean;

  constructor(
    readonly forecast: Forecast,
    tokens: Tokens,
  ) {
    const { relation } = as("AlterTableStmt", forecast.statement) ?? {};
    const end = tokens.afterName(relation?.location);
    this.#head = `${tokens.slice(0, end)}`;
    this.#texts = tokens.slice(end).splitAtCommas();
    this.#commands = commandsOf(forecast.statement);
    this.#table = forecast.model.relation(relation);
    this.#isOnly = !relation?.inh;
  }

  steps(): SaferStep[] | undefined {
    if (!this.#table || (this.#isOnly && this.#table.children.size > 0)) return undefined;
    if (this.#commands.some(({ subtype = "" }) => NEEDS_SLOW_PART.test(subtype))) return undefined;
    const kept: string[] = [];
    const after: SaferStep[] = [];
    for (const [place, text] of this.#texts.entries()) {
      const parts = this.forecast.slowParts.get(place) ?? [];
      if (!parts.every((part) => this.#hasSaferForm(part))) return undefined;
      const column = as("ColumnDef", this.#commands[place]?.def);
      const [part] = parts;
      if (!part) kept.push(`${text}`);
      else if (column)
        kept.push(...this.#column(constraintsOf(column), column.collClause?.location, text, parts, after));
      else if ("notNull" in part) after.push(...this.#notNull(part.notNull));
      else if ("constraint" in part)
        kept.push(...this.#constraint(part, text.slice(text.at(part.constraint.location)), after));
    }
    return kept.length > 0 ? [this.#alter(kept.join(", ")), ...after] : after;
  }

  #hasSaferForm(part: SlowPart): boolean {
    const table = this.#table as SchemaRelation;
    const isProvable = ({ declared }: SchemaColumn): boolean => declared?.isArray || declared?.type.category !== "C";
    if ("notNull" in part) return isProvable(part.notNull);
    if ("backfill" in part) return this.#canBackfill(part.backfill) && isProvable(part.backfill);
    if (!("constraint" in part)) return false;
    const { contype, options, indexspace, without_overlaps } = part.constraint;
    if (contype === "CONSTR_CHECK") return true;
    if (contype === "CONSTR_FOREIGN")
      return !table.isPartitioned && !table.constraint(part.name)?.target?.isPartitioned;
    // The table would be without the key that it drops, or lack the one that a foreign key needs, until the index is built.
    const needsKeyAtOnce =
      this.#commands.some(({ subtype }) => subtype === "AT_DropConstraint") ||
      table.constraints.some(({ target, isNew }) => isNew && target === table);
    const isPlain = contype !== "CONSTR_EXCLUSION" && !options && !indexspace && !without_overlaps;
    return isPlain && !table.isPartitioned && !needsKeyAtOnce && part.nullable.every(isProvable);
  }

  /** Whether an UPDATE is sure to fill every row as the statement would, and to do nothing else. */
  #canBackfill({ table, name, declared }: SchemaColumn): boolean {
    const parts = [...this.forecast.slowParts.values()].flat();
    const others = parts.flatMap((part) => ("backfill" in part && part.backfill.name !== name ? part.backfill : []));
    // An UPDATE tests every CHECK, also one that old rows fail or that needs another column filled first.
    const mayFailCheck = table.family
      .flatMap(({ constraints }) => constraints)
      .some(
        ({ form, isValid, columns }) =>
          /[cn]/.test(form) && (!isValid || columns.some((each) => others.includes(each))),
      );
    const changesDefault = this.#commands.some((each) => each.subtype === "AT_ColumnDefault" && each.name === name);
    const isHindered = table.reactsToWrites || table.family.some(({ hindersUpdates }) => hindersUpdates);
    return !isHindered && !mayFailCheck && !changesDefault && !declared?.type.default;
  }

  #alter(command: string, kind: SaferStep[0] = "brief"): SaferStep {
    return [kind, `${this.#head} ${command}`];
  }

  #quoted(names: readonly string[]): string {
    return names.map((name) => this.forecast.model.quoted(name)).join(", ");
  }

  #notNull({ name, table }: SchemaColumn): SaferStep[] {
    const column = this.#quoted([name]);
    const check = this.#quoted([generatedName(table, [name], "filled", this.forecast.model)]);
    return [
      this.#alter(`add constraint ${check} check (${column} is not null) not valid`),
      this.#alter(`validate constraint ${check}`, "long"),
      this.#alter(`alter column ${column} set not null`),
      this.#alter(`drop constraint ${check}`),
    ];
  }

  /** Returns what stays in the statement. */
  #constraint({ constraint, name, column, nullable }: ConstraintPart, text: Tokens, after: SaferStep[]): string[] {
    const { contype, conname, keys, including, indexname, nulls_not_distinct } = constraint;
    const body = text.slice(conname ? 2 : 0);
    const quoted = this.#quoted([name]);
    if (contype === "CONSTR_CHECK" || contype === "CONSTR_FOREIGN") {
      const key = column && contype === "CONSTR_FOREIGN" ? `foreign key (${this.#quoted([column.name])}) ` : "";
      after.push(this.#alter(`validate constraint ${quoted}`, "long"));
      return [`add constraint ${quoted} ${key}${body} not valid`];
    }
    after.push(...nullable.flatMap((each) => this.#notNull(each)));
    if (indexname) {
      after.push(this.#alter(`add ${text}`));
      return [];
    }
    const table = this.forecast.model.fullName(this.#table as SchemaRelation);
    const columns = this.#quoted(column ? [column.name] : nameParts(keys));
    const extras = `${including ? ` include (${this.#quoted(nameParts(including))})` : ""}${nulls_not_distinct ? " nulls not distinct" : ""}`;
    const isDeferred = body.has("initially", "deferred");
    const isDeferrable = isDeferred || (body.has("deferrable") && !body.has("not", "deferrable"));
    const timing = `${isDeferrable ? " deferrable" : ""}${isDeferred ? " initially deferred" : ""}`;
    after.push(
      ["concurrent", `create unique index concurrently ${quoted} on ${table} (${columns})${extras}`],
      this.#alter(
        `add constraint ${quoted} ${contype === "CONSTR_PRIMARY" ? "primary key" : "unique"} using index ${quoted}${timing}`,
      ),
    );
    return [];
  }

  /** Takes the slow clauses out of a new column's definition. */
  #column(
    clauses: readonly Constraint[],
    collate: number | undefined,
    text: Tokens,
    parts: readonly SlowPart[],
    after: SaferStep[],
  ): string[] {
    const starts = [
      ...clauses.filter(({ contype }) => !contype?.includes("ATTR")).map(({ location }) => location),
      collate,
    ]
      .flatMap((location) => (location === undefined ? [] : text.at(location)))
      .sort((a, b) => a - b);
    const stretches = new Map(starts.map((start, at) => [start, text.slice(start, starts[at + 1])]));
    const take = (clause: Constraint | undefined): Tokens => {
      const start = text.at(clause?.location);
      const stretch = stretches.get(start) as Tokens;
      stretches.delete(start);
      return stretch;
    };
    const commands = parts.flatMap((part) => {
      if ("constraint" in part) return this.#constraint(part, take(part.constraint), after);
      const { backfill } = part as Extract<SlowPart, { backfill: SchemaColumn }>;
      const column = this.#quoted([backfill.name]);
      const value = take(clauses.find(({ contype }) => contype === "CONSTR_DEFAULT"));
      const notNull = clauses.find(({ contype }) => contype === "CONSTR_NOTNULL");
      // Before any constraint is validated.
      after.unshift([
        "long",
        `update ${this.forecast.model.fullName(backfill.table)} set ${column} = default where ${column} is null`,
      ]);
      if (notNull && take(notNull)) after.push(...this.#notNull(backfill));
      return [`alter column ${column} set ${value.slice(value.indexOf(/^default$/i))}`];
    });
    return [[text.slice(0, starts[0]), ...stretches.values()].join(" "), ...commands];
  }
}
