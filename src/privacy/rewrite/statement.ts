// Rewrites a user's statement so that it sees no private value, or refuses it.
import type { ColumnRef, CopyStmt, Node, RangeVar, VariableSetStmt } from "libpg-query";
import { SqlError } from "../../protocol/errors.ts";
import { privacyRefused } from "../../protocol/privacy-rules.ts";
import { as, constantIn, kindOf, nodesOf, type Parser } from "../../sql/parser.ts";
import { ident } from "../../sql/quote.ts";
import { type Hazard, isAbsent, type RelationPrivacy } from "../relation.ts";
import { isReadable, isSettable, whyUncallable } from "../system.ts";
import { positionOf } from "./columns.ts";
import { refuseStoring, rowWrite } from "./dml.ts";
import { Edits, type Spliced, spliced } from "./edits.ts";
import { Expressions } from "./expressions.ts";
import { MAX_LOOKUPS } from "./lookups.ts";
import { judgeNameInText, namesInText, refuseComputedNames, refuseImpliedNames, takesName } from "./named-in-text.ts";
import { NOTHING, namesIn } from "./namespace.ts";
import { selectOutputs } from "./select.ts";
import { replaceTable, standInSql } from "./stand-in.ts";
import { known, type OutputList } from "./taint.ts";
import type { Rewriting, StatementWalk, WrittenRelation } from "./walk.ts";

export interface Rewritten extends Spliced {
  /** The statement as the user wrote it. */
  readonly node: Node;
  /** It is neither a query nor a row write, and nothing in it has been looked at. */
  readonly isOther: boolean;
  readonly writes: readonly WrittenRelation[];
  readonly outputs: OutputList;
  readonly hazards: ReadonlySet<Hazard>;
  /** It reads a private relation. */
  readonly isPrivate: boolean;
  /** It reads one table, with no subquery and no function but `count`, so no plan for it is very costly. */
  readonly isSimple: boolean;
  /** Where the literals start that could have any other value, and leave the rewriting as it is. */
  readonly freeLiterals: ReadonlySet<number>;
}

interface Terms extends Pick<Rewriting, "supplied" | "extraValues"> {
  readonly parser: Parser;
  /** Some rule hides a table or a column. */
  readonly hidesNames: boolean;
  resolve(name: string): RelationPrivacy | undefined;
  /** The same for one that the statement doesn't read, and so must not wait for. It also takes an OID. */
  resolveUnread(name: string): RelationPrivacy | undefined;
}

const BUILT_IN_TYPE = /^(text|date|uuid|jsonb?|int[248]|float[48]|bool|timestamptz|bytea|regclass|oid|name|inet)$/;

const quotedName = (parts: readonly (string | undefined)[]): string =>
  parts.flatMap((part) => (part ? ident(part) : [])).join(".");
const tableName = ({ catalogname, schemaname, relname }: RangeVar): string =>
  quotedName([catalogname, schemaname, relname]);

/** A table's name is also that of its row type. */
function typeNameIn(node: object): string | undefined {
  const names = "typemod" in node && "names" in node ? namesIn(node.names as Node[]) : [];
  return names.length === 0 || names[0] === "pg_catalog" || BUILT_IN_TYPE.test(names.join("."))
    ? undefined
    : quotedName(names);
}

/** Every name in a statement that may be a relation's. */
export function relationNamesIn(statement: Node): string[] {
  const names = [...nodesOf(statement)].flatMap((node) =>
    "relname" in node ? tableName(node as RangeVar) : (typeNameIn(node) ?? []),
  );
  return [...new Set([...names, ...namesInText(statement).flatMap(({ names }) => names ?? [])])];
}

const COUNT_ROWS = "Count rows, or read reltuples in pg_class.";
const INSTEAD_OF = new Map([["lastval", "Have the INSERT give its key with RETURNING."]]);
/** Each with the catalog that says the same of what isn't hidden. */
const NAMES_ANYTHING = new Map([
  ["pg_partition_tree", "pg_inherits"],
  ["pg_describe_object", "the object's own catalog"],
  ["pg_identify_object", "the object's own catalog"],
]);
const USES_OF_PSEUDONYMS =
  "A masked column can be selected, counted, grouped, joined to another masked column and tested for NULL.";
const USES_OF_BLANKS =
  "It is computed from masked columns, and all its values show one pseudonym. Use the row's key, or those columns in " +
  "their own table. It can be grouped only beside that key.";

export function rewriteStatement(sql: string, node: Node, terms: Terms): Rewritten {
  const edits = new Edits(sql, terms.parser);
  const freeLiterals = new Set<number>();
  const rewriting = {
    edits,
    writes: [] as WrittenRelation[],
    sendsRows: "SelectStmt" in node && !node.SelectStmt.intoClause,
    listed: new Set<ColumnRef>(),
    lookups: 0,
    free(operand: Node | undefined) {
      for (const each of as("List", operand)?.items ?? [operand]) freeLiterals.add(constantIn(each)?.location ?? -1);
    },
    supplied: terms.supplied,
    extraValues: terms.extraValues,
  };
  const hazards = new Set<Hazard>();
  let isPrivate = false;
  const walk: StatementWalk = {
    rewriting,
    uses: [],
    visited: new Set(),
    query(inner, outer) {
      const query = as("SelectStmt", inner);
      return (
        (query ? selectOutputs(query, outer, walk) : rowWrite(inner, outer, walk)) ??
        walk.refuse("this statement", "can't be followed")
      );
    },
    relation(table) {
      const relation = terms.resolve(tableName(table));
      const name = [table.schemaname, table.relname].filter(Boolean).join(".");
      if (!relation || relation.isHidden) {
        const position = as("CopyStmt", node)?.relation ? undefined : positionOf(table.location, walk);
        throw new SqlError({ sqlstate: "42P01", message: `relation "${name}" does not exist`, position });
      }
      if (relation.refusal)
        walk.refuse(
          name,
          relation.refusal,
          /^[vm]$/.test(relation.kind) && relation.schema !== "pg_catalog"
            ? "Query the tables under it instead."
            : undefined,
        );
      for (const hazard of relation.hazards) hazards.add(hazard);
      isPrivate ||= relation.isPrivate;
      return relation;
    },
    call(name, argumentCount, first) {
      const why = whyUncallable(name, argumentCount ?? 1, first);
      if (why) walk.refuse(`${name}()`, why, name.endsWith("_size") ? COUNT_ROWS : INSTEAD_OF.get(name));
      if (argumentCount === undefined && takesName(name))
        walk.refuse(`${name}()`, "can't be followed where it is written as a field", `Write ${name}(…).`);
      const catalog = terms.hidesNames && NAMES_ANYTHING.get(name);
      if (catalog) walk.refuse(`${name}()`, "could name what is hidden", `Read ${catalog}.`);
    },
    needsValue(taint, use, hint = USES_OF_PSEUDONYMS) {
      const isBlank = taint.form === "value" && taint.family === "blank";
      return walk.refuse(taint.label, `is masked, so it can't be ${use}`, isBlank ? USES_OF_BLANKS : hint);
    },
    note() {},
    refuse(subject, why, hint) {
      throw privacyRefused(`${subject} ${why}`, hint);
    },
  };

  const outputs = outputsOfStatement(node, walk);
  const named = namesInText(node);
  if (terms.hidesNames && outputs) {
    refuseComputedNames(named, terms.resolveUnread, walk);
    refuseImpliedNames(node, walk);
  }
  for (const each of named) judgeNameInText(each, terms.resolveUnread, walk);
  // Another literal would name another object.
  if (named.length > 0) freeLiterals.clear();
  let isSimple = walk.uses.length === 1 && /^[rmp]$/.test(walk.uses[0]?.relation.kind ?? "");
  if (outputs) {
    const names = new Set<string>();
    const locked = new Set<Node>();
    for (const each of nodesOf(node)) {
      names.add(as("String", each)?.sval ?? "");
      for (const alias of as("LockingClause", each)?.lockedRels ?? []) locked.add(alias);
      // A name that the walk missed would be read as it is.
      if ("RangeVar" in each && !walk.visited.has(each.RangeVar) && !locked.has(each))
        walk.refuse(each.RangeVar.relname ?? "", "is named where it can't be followed");
      refuseRowType(each, terms, walk);
      isSimple &&= !mayBeCostly(each);
    }
    if (isSimple && isBrowsing(node)) for (const use of walk.uses) use.isBrowsed = true;
    for (const use of walk.uses) if (use.relation.isPrivate && !use.isTarget) replaceTable(use, names, edits);
  }
  if (rewriting.lookups > MAX_LOOKUPS)
    walk.refuse("a statement", `can look up at most ${MAX_LOOKUPS} values`, "Send them in parts.");
  return {
    ...spliced(sql, edits.splices),
    node,
    isOther: !outputs,
    writes: rewriting.writes,
    outputs: outputs ?? [],
    hazards,
    isPrivate,
    isSimple,
    freeLiterals,
  };
}

const mayBeCostly = (node: Node): boolean =>
  "FuncCall" in node
    ? namesIn(node.FuncCall.funcname).join() !== "count"
    : /^(SubLink|CommonTableExpr|JsonTable|Range(?!Var)\w+)$/.test(kindOf(node));

function isBrowsing(node: Node): boolean {
  const { query } = as("ExplainStmt", node) ?? as("CopyStmt", node) ?? as("DeclareCursorStmt", node) ?? {};
  if (query) return isBrowsing(query);
  const {
    limitCount,
    whereClause,
    sortClause,
    groupClause,
    distinctClause,
    targetList = [],
  } = as("SelectStmt", node) ?? {};
  const counts = [...nodesOf(targetList)].some((each) => "FuncCall" in each);
  return Boolean(limitCount) && !(whereClause ?? sortClause ?? groupClause ?? distinctClause) && !counts;
}

function refuseRowType(node: Node, terms: Terms, walk: StatementWalk): void {
  const name = typeNameIn(node);
  const relation = name === undefined ? undefined : terms.resolve(name);
  if (relation?.isHidden) {
    const { names, location } = node as { names?: Node[]; location?: number };
    throw new SqlError({
      sqlstate: "42704",
      message: `type "${namesIn(names).join(".")}" does not exist`,
      position: positionOf(location, walk),
    });
  }
  if (relation?.columns.some(isAbsent))
    walk.refuse(`the row type ${relation.name}`, "is not available", "Name the columns and their types.");
}

/** Undefined for a kind of statement that isn't followed here. */
function outputsOfStatement(node: Node, walk: StatementWalk): OutputList | undefined {
  const inner = (query: Node | undefined): OutputList | undefined => outputsOfStatement(query as Node, walk);
  const stored = (outputs: OutputList | undefined): OutputList | undefined => {
    refuseStoring(
      known(outputs ?? []).map(({ taint }) => taint),
      walk,
    );
    walk.rewriting?.writes.push({ kind: "create" });
    return outputs && [];
  };
  if ("SelectStmt" in node) {
    let first = node.SelectStmt;
    while (first.larg) first = first.larg;
    return first.intoClause ? stored(walk.query(node, undefined)) : walk.query(node, undefined);
  }
  if (/^(Insert|Update|Delete|Merge)Stmt$/.test(kindOf(node))) return walk.query(node, undefined);
  if ("CreateTableAsStmt" in node) {
    const { query, objtype } = node.CreateTableAsStmt;
    return objtype === "OBJECT_TABLE" && as("SelectStmt", query) ? stored(inner(query)) : undefined;
  }
  if ("DeclareCursorStmt" in node) return inner(node.DeclareCursorStmt.query);
  if ("PrepareStmt" in node) {
    // Our checks are prepared under such names, and one of them sets the key.
    if (node.PrepareStmt.name?.startsWith("afpsql_")) walk.refuse("a name that starts with afpsql_", "is afpsql's own");
    return inner(node.PrepareStmt.query);
  }
  if ("CopyStmt" in node) return copied(node.CopyStmt, walk);
  if ("ExplainStmt" in node) return inner(node.ExplainStmt.query) && [];
  if ("ExecuteStmt" in node) new Expressions(walk, NOTHING).inside(node.ExecuteStmt);
  else if ("VariableSetStmt" in node) checkSetting(node.VariableSetStmt, walk);
  else if ("VariableShowStmt" in node) {
    if (!isReadable(node.VariableShowStmt.name ?? "")) walk.refuse("this setting", "is afpsql's own");
  } else if (!/^(Fetch|ClosePortal|Deallocate|Transaction|Discard)Stmt$/.test(kindOf(node))) return undefined;
  return [];
}

function checkSetting({ name, kind }: VariableSetStmt, walk: StatementWalk): void {
  if (kind !== "VAR_RESET_ALL" && !isSettable(name ?? ""))
    walk.refuse(`the setting ${name}`, "can't be changed under privacy rules");
}

function copied(
  { query, relation: node, attlist, is_from, filename }: CopyStmt,
  walk: StatementWalk,
): OutputList | undefined {
  if (is_from || filename !== undefined) return undefined;
  if (query) return known(walk.query(query, undefined)).some(({ taint }) => taint) ? MASKED_LINES : [];
  const relation = walk.relation(node as RangeVar);
  const edits = walk.rewriting?.edits;
  if (!relation.isPrivate || !node || !edits) return [];
  const visible = relation.columns.filter((column) => !isAbsent(column));
  const columns = !attlist
    ? visible.filter(({ isGenerated }) => !isGenerated)
    : namesIn(attlist).map((name) => {
        const column = visible.find((each) => each.name === name);
        if (column) return column;
        throw new SqlError({
          sqlstate: "42703",
          message: `column ${ident(name)} of relation ${ident(relation.name)} does not exist`,
        });
      });
  const first = edits.place(node.location);
  let last = edits.endOfTableName(node);
  while (attlist && !/^\)?$/.test(edits.word(last))) last++;
  // COPY reads no child's rows.
  edits.replace(
    edits.span(first, last),
    `(${standInSql({ relation, node: { inh: relation.kind === "p" } }, columns)})`,
  );
  return columns.some(({ level }) => level !== "clear") ? MASKED_LINES : [];
}

const MASKED_LINES: OutputList = [{ taint: { form: "composite", label: "line", isGroupable: false } }];
