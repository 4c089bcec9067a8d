// What a drop takes along, locks and destroys. See findDependentObjects.
import type { DropStmt, Node } from "libpg-query";
import { as } from "../../../sql/parser.ts";
import { nameParts } from "../names.ts";
import { loseAttribute } from "./composites.ts";
import { isSameType } from "./conversions.ts";
import type { Forecast } from "./forecast.ts";
import { keysPointingAt } from "./foreign-keys.ts";
import {
  only,
  SchemaColumn,
  SchemaConstraint,
  SchemaIndex,
  type SchemaObject,
  SchemaRelation,
  SchemaTrigger,
  type StoredRoutine,
} from "./objects.ts";
import type { SchemaModel } from "./schema.ts";

const TABLE_PARTS: Readonly<Record<string, string>> = {
  OBJECT_TRIGGER: "trigger",
  OBJECT_POLICY: "policy",
  OBJECT_RULE: "rule",
  OBJECT_COLUMN: "column",
  OBJECT_ATTRIBUTE: "column",
  OBJECT_TABCONSTRAINT: "constraint",
};

/** Nothing in the model can depend on these in a way that their dropping would end unseen. */
const APART = /^OBJECT_(PUBLICATION|SUBSCRIPTION|TS\w+|CONVERSION)$/;

/** The object that a DROP, RENAME or COMMENT names. Null if the model doesn't hold that kind. */
export function objectNamed(type: string, name: unknown, model: SchemaModel): SchemaObject | undefined | null {
  const pieces = nameParts(name);
  const part = TABLE_PARTS[type];
  if (part) return model.relation(pieces.slice(0, -1))?.part(part, pieces.at(-1));
  if (/^OBJECT_(TABLE|VIEW|MATVIEW|SEQUENCE|FOREIGN_TABLE|INDEX)$/.test(type))
    return model.relation(pieces) ?? model.index(pieces);
  if (/^OBJECT_(TYPE|DOMAIN)$/.test(type)) return model.type(pieces);
  if (type === "OBJECT_STATISTIC_EXT") return model.visible(pieces).find(({ kind }) => kind === "statistics object");
  // Those that the files create aren't in the model.
  if (type === "OBJECT_EXTENSION") return model.named(pieces[0] ?? "").find(({ kind }) => kind === "extension") ?? null;
  if (type === "OBJECT_COLLATION") return model.visible(pieces).find(({ kind }) => kind === "collation") ?? null;
  if (!/^OBJECT_(FUNCTION|PROCEDURE|ROUTINE|AGGREGATE)$/.test(type)) return null;
  const { objargs = [], args_unspecified } = as("ObjectWithArgs", [name].flat().find((each) => each) as Node) ?? {};
  const takes = objargs.map((node) => model.declared(as("TypeName", node)));
  return model.routines(pieces).find((routine) => args_unspecified || takesJust(routine, takes));
}

export const takesJust = (routine: StoredRoutine, types: StoredRoutine["takes"]): boolean =>
  routine.takes.length === types.length &&
  types.every((type, at) => (type ? isSameType(type, routine.takes[at]) : !routine.takes[at]));

export function dropStatement(
  { removeType = "OBJECT_TABLE", objects = [], behavior, concurrent }: DropStmt,
  forecast: Forecast,
): void {
  const { model } = forecast;
  const cascades = behavior === "DROP_CASCADE";
  if (removeType === "OBJECT_SCHEMA") {
    const names = nameParts(objects);
    const contents = model.objects.filter(({ schema }) => schema && names.includes(schema));
    if (cascades || contents.length === 0) dropObjects(contents, true, forecast);
    else
      refuseDrop(
        `schema ${names.join(", ")}`,
        contents.filter(({ table }) => !table),
        [],
        forecast,
      );
    return;
  }
  const found = objects.map((name) => objectNamed(removeType, name, model));
  const roots = found.filter((object) => !!object);
  if (found.includes(null)) {
    forecast.isOpaque = cascades;
    model.isStale ||= !APART.test(removeType);
    dropObjects(roots, cascades, forecast);
    return;
  }
  // With IF EXISTS, a part that isn't there leaves no lock.
  if (roots.length < found.length && forecast.circumstances.knowledge.pending.untracked.has("anything"))
    forecast.isOpaque = true;
  for (const index of only(SchemaIndex, roots)) {
    const owner = index.constraint ?? only(SchemaIndex, index.dependencies)[0];
    if (owner)
      forecast.fail(
        [index, owner],
        "2BP01",
        `cannot drop ${model.describe(index)} because ${model.describe(owner)} requires it`,
      );
    if (!concurrent) forecast.lock(index.table.withPartitions, "AccessExclusiveLock");
  }
  const copies = only(SchemaTrigger, roots).flatMap(({ table, name, isForEachRow }) =>
    isForEachRow ? table.withPartitions.flatMap((each) => each.part("trigger", name) ?? []) : [],
  );
  dropObjects([...roots, ...copies], cascades, forecast);
  if (!concurrent) return;
  forecast.locks.clear();
  forecast.lock(
    roots.map(({ table }) => table),
    "ShareUpdateExclusiveLock",
  );
}

export function dropObjects(roots: readonly SchemaObject[], cascades: boolean, forecast: Forecast): void {
  const doomed = new Set(roots);
  const named = new Set(roots);
  const needing = new Set<SchemaObject>();
  for (const object of doomed) {
    if (object instanceof SchemaRelation) for (const part of object.parts) doomed.add(part);
    // A table can't outlive a column of its partition key.
    if (object instanceof SchemaColumn && object.isInPartitionKey && !named.has(object)) doomed.add(object.table);
    for (const [dependent, tie] of object.dependents) (tie === "auto" || cascades ? doomed : needing).add(dependent);
  }
  const blockers = [...needing].filter((object) => !doomed.has(object));
  if (blockers.length > 0) refuseDrop(forecast.model.describe(roots[0] as SchemaObject), blockers, roots, forecast);
  for (const object of doomed) {
    lockForDrop(object, doomed, forecast);
    if (!object.table || !doomed.has(object.table)) noteLoss(object, doomed, forecast);
  }
  for (const object of doomed) forecast.model.remove(object);
}

function refuseDrop(
  what: string,
  blockers: readonly SchemaObject[],
  roots: readonly SchemaObject[],
  forecast: Forecast,
): void {
  const sure = blockers.filter((blocker) => forecast.isSureOf(blocker));
  if (sure.length === 0) return;
  forecast.fail(roots, "2BP01", `cannot drop ${what} because other objects depend on it`, {
    detail: [...new Set(sure.map((blocker) => `${forecast.model.describe(blocker)} depends on it`))].sort().join("\n"),
    hint: "Drop or change those first. CASCADE would drop them too.",
  });
}

function lockForDrop(object: SchemaObject, doomed: ReadonlySet<SchemaObject>, forecast: Forecast): void {
  if (object instanceof SchemaRelation) {
    const parent = object.partitionOf;
    forecast.lock([object, parent, parent?.defaultPartition], "AccessExclusiveLock");
  } else if (object.kind === "statistics object") forecast.lock([object.table], "ShareUpdateExclusiveLock");
  else forecast.lock([object.table], "AccessExclusiveLock");
  if (object instanceof SchemaConstraint && object.target) {
    forecast.lock([...object.table.withPartitions, ...object.target.withPartitions], "AccessExclusiveLock");
  }
  // A partition has a copy of each foreign key that points at its parent.
  const parent = object instanceof SchemaRelation ? object.partitionOf : undefined;
  if (parent && !doomed.has(parent) && keysPointingAt(parent).length > 0) forecast.isOpaque = true;
}

function noteLoss(object: SchemaObject, doomed: ReadonlySet<SchemaObject>, forecast: Forecast): void {
  const what = forecast.model.describe(object);
  if (object instanceof SchemaColumn) {
    loseAttribute(object, doomed, forecast);
    if ([...object.table.parents].some((parent) => doomed.has(parent.column(object.name) as SchemaColumn))) return;
    if (!object.isNew && !object.generated) forecast.lose(what, object.table.family);
    forecast.retire(object, "drops");
  } else if (object instanceof SchemaRelation && object.form !== "c") {
    if (doomed.has(object.partitionOf as SchemaRelation)) return;
    forecast.lose(what, object.withPartitions);
    if (object.form !== "S" && !object.partitionOf) forecast.retire(object, "drops");
  } else if (object.kind === "function" && !(object as StoredRoutine).isTrigger) forecast.retire(object, "drops");
}
