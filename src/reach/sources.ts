// The parts of the catalog that say what a name or an object leads to. Each is written once, and serves both to read
// its rows and to check later that they are unchanged.
//
// The SQL keeps to a form that `qualifiedCheck` can rewrite: an operator has a space on each side and no precedence, and only
// a function's name touches its parenthesis.
import type { SourceName } from "./rows.ts";

/** Objects below this OID come with PostgreSQL. */
export const FIRST_USER_OID = 16384;

export interface CatalogSource {
  /** The column that it is searched by. One with no key is read whole. */
  readonly key?: readonly [column: string, type: "name" | "oid" | "text"];
  readonly from: string;
  readonly where: string;
  /** Values that change whenever anything in `columns` or `trees` that a verdict rests on does. */
  readonly stamp: string;
  readonly columns: string;
  /** Parsed expressions, which name what they use by OID. Unlike pg_depend, they include built-in functions. */
  readonly trees?: string;
  /** The sources to read in the same round trip, by the OID of each row that passes this test. */
  readonly leadsTo?: readonly [test: string, ...sources: SourceName[]];
}

/** The OIDs of the language C, which follows only `internal`, and of the type `internal`. */
const [C, INTERNAL] = [13, 2281];

/** The cast keeps the planner from choosing the index on OIDs over the one on names. */
const isUsers = (oid: string): string => `${oid}::int8 >= ${FIRST_USER_OID}`;
const nameOf = (relation: string): string => `(pg_identify_object('pg_class'::regclass, ${relation}, 0)).identity`;
const schemaOf = (oid: string): string => `(select nspname from pg_namespace n where n.oid = ${oid})`;
const calling = (oids: string): string => `(select string_agg(concat(':funcid ', f::oid), ' ') from ${oids} f (f))`;

const SNAPSHOT_AGE = "age(xid(pg_snapshot_xmin(pg_current_snapshot())))";
export const IS_OUTDATED = `case when age(x.xmax) <= ${SNAPSHOT_AGE} then
  txid_status((txid_snapshot_xmin(txid_current_snapshot()) + ${SNAPSHOT_AGE}) - age(x.xmax)) = 'committed' end`;

/** One that takes `internal` supports an index or an aggregate. SQL can't call it, so authors leave its volatility unsaid. */
const isVolatile = (proc: string): string =>
  `(${proc}.provolatile = 'v' and '${INTERNAL}' <> all (${proc}.proargtypes))`;

/** Compiled code that claims to have no effects holds nothing to follow. */
const needsFollowing = (oids: string): string =>
  `exists (select from pg_proc f where f.oid = ${oids} and (f.prolang > '${C}' or ${isVolatile("f")}) offset 0)`;

const bare = (names: string): string => `lower(replace(${names} collate "C", '"', ''))`;

// Asking for current_schemas() would create the temporary schema, if the search path starts with it.
function byName(catalog: string, prefix: string, kind: string, where: string): CatalogSource {
  const isVisible = `pg_${kind}_is_visible(x.oid)`;
  const schema = schemaOf(`x.${prefix}namespace`);
  return {
    key: [`x.${prefix}name`, "name"],
    from: `${catalog} x`,
    where: `${isUsers("x.oid")} and (${where})`,
    stamp: `x.oid, x.${prefix}name, x.${prefix}namespace, ${isVisible}, current_setting('search_path'), current_user`,
    columns: `x.oid::int8, ${schema} as schema, x.${prefix}name as name, ${isVisible} as "isVisible",
      ${schema} = current_user or strpos(${bare("current_setting('search_path')")}, ${bare(schema)}) > 0 as "mayBeOnPath"`,
  };
}

const relations = (where: string, ...leadsTo: SourceName[]): CatalogSource => ({
  ...byName("pg_class", "rel", "table", `case when ${where} then not pg_is_other_temp_schema(x.relnamespace) end`),
  leadsTo: ["pg_table_is_visible(x.oid)", "rule", "policy", "folded", "foreign", "child", ...leadsTo],
});

const functions = (where: string): CatalogSource => ({
  ...byName("pg_proc", "pro", "function", where),
  leadsTo: ["pg_function_is_visible(x.oid)", "function"],
});

/** A call of a user's function that may be of constants alone: no column comes before its first list of arguments ends. */
const FOLDS = "'funcid [0-9]{5}[^{}]*:args (<>|[(]((?![{]VAR)[^)])*[)])'";
const INDEX_TREES = "concat(i.indexprs, i.indpred)";
const FOLDING_STATISTICS = `pg_statistic_ext s where s.stxrelid >= '${FIRST_USER_OID}' and s.stxexprs::text ~ ${FOLDS}`;
/** The keys of the table and of those that it is a partition of. */
const foldingKeys = (table: string): string => `pg_partition_ancestors(${table}.oid) a, pg_partitioned_table p
  where p.partrelid = a.relid::oid and p.partexprs::text ~ ${FOLDS}`;

/** Reading the table runs code of its own, whether it is named or is a partition or child of one that is. */
const runsCode = (table: string): string => `${table}.relkind = 'f'
  or exists (select from pg_index i where i.indrelid = ${table}.oid and ${INDEX_TREES} ~ ${FOLDS} offset 0)
  or (${table}.relchecks > 0
    and exists (select from pg_constraint c where c.conrelid = ${table}.oid and c.conbin::text ~ ${FOLDS} offset 0))
  or ${table}.oid = any (array (select s.stxrelid from ${FOLDING_STATISTICS}))`;
const leadsFurther = (link: string): string =>
  `exists (select from pg_class k where k.oid = ${link}.inhrelid and (k.relhassubclass or k.relkind = 'p' or ${runsCode("k")}) offset 0)`;

/** A table that another session is altering may be a view by the time that the statement gets its lock. */
const NOT_PLAIN = `(x.relhasrules and x.relkind <> 'm') or (x.relrowsecurity and row_security_active(x.oid)) or ${runsCode("x")}
  or ((x.relispartition or x.relkind = 'p') and exists (select from ${foldingKeys("x")} offset 0))
  or (x.relhassubclass and exists (select from pg_inherits h where h.inhparent = x.oid and ${leadsFurther("h")} offset 0))
  or (not (x.xmax = '0'::xid) and age(x.xmax) <= ${SNAPSHOT_AGE})`;
const CALLS_USERS = "'funcid [0-9]{5}'";

const operatorsByName = byName("pg_operator", "opr", "operator", needsFollowing("x.oprcode::oid"));
const ownType = (type: string): string => `(select t.oid::int8 from pg_type t
  where t.oid = ${type} and ${isUsers("t.oid")} and t.typtype <> 'd' and not exists (
    select from pg_cast c where c.casttarget = t.oid and c.castcontext = 'i'))`;
const OPERATORS: CatalogSource = {
  ...operatorsByName,
  // Each everyday name has dozens of built-in operators, so the index on OIDs finds the user's sooner.
  key: ["x.oprname::text::name", "name"],
  where: `x.oid >= '${FIRST_USER_OID}' and ${needsFollowing("x.oprcode::oid")}`,
  stamp: `${operatorsByName.stamp}, x.xmin`,
  columns: `${operatorsByName.columns}, array [x.oprleft, x.oprright, x.oprresult]::int8[] as types,
    array [${ownType("x.oprleft")}, ${ownType("x.oprright")}] as needs`,
  // The planner may use an operator's negator or commutator instead, and sorts and hashes with its family's functions.
  trees: calling(`(
    select o.oprcode from pg_operator o where o.oid = any (array [x.oid, x.oprnegate, x.oprcom])
    union select p.amproc from pg_amop o, pg_amproc p
    where o.amopopr = x.oid and p.amprocfamily = o.amopfamily and p.amproclefttype = x.oprleft)`),
};

const EXTENSION = `(select e.extname from pg_depend d, pg_extension e
  where d.classid = 'pg_proc'::regclass::oid and d.objid = x.oid and d.deptype = 'e' and e.oid = d.refobjid)`;
const AGGREGATE_PARTS = `array [a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]::oid[]`;
const TYPE_PARTS = `(array [x.typbasetype, x.typelem] || array (select a.atttypid from pg_attribute a where a.attrelid = x.typrelid))
  || array (select r.rngsubtype from pg_range r where x.oid = any (array [r.rngtypid, r.rngmultitypid]))`;

/** As file_fdw's, which runs in a shell. */
const RUNS_PROGRAM = "exists (select from unnest(x.ftoptions) o where starts_with(o, 'program='))";

const textOf = (view: string): CatalogSource => ({
  key: ["x.name::name", "name"],
  from: `${view} x`,
  where: "true",
  stamp: "x.name, hashtextextended(x.statement, 0)",
  columns: "x.statement as sql",
});

export const SOURCES: Readonly<Record<SourceName, CatalogSource>> = {
  // The first two leave out plain tables, so that a statement on those can be checked without having seen them.
  readRelation: relations(NOT_PLAIN),
  writtenRelation: relations(
    `${NOT_PLAIN} or exists (select from pg_attrdef d where d.adrelid = x.oid and d.adbin::text ~ ${CALLS_USERS} offset 0)`,
    "default",
  ),
  relation: relations("true"),
  functionName: functions(`case when x.prokind = 'a'
    then exists (select from pg_aggregate a where a.aggfnoid::oid = x.oid and ${needsFollowing(`any (${AGGREGATE_PARTS})`)} offset 0)
    else x.prolang <> '${C}' or x.provolatile <> 'i' end`),
  anyFunctionName: functions("true"),
  operatorName: OPERATORS,
  typeName: byName("pg_type", "typ", "type", "true"),

  rule: {
    key: ["x.ev_class", "oid"],
    from: "pg_rewrite x, pg_class c",
    where: "c.oid = x.ev_class and c.relkind <> 'm'",
    stamp: `x.oid, x.xmin, c.xmin, ${IS_OUTDATED}`,
    columns: `${nameOf("c.oid")} as relation, x.rulename as name, x.ev_type = '1' as "isView", ${IS_OUTDATED} as "isOutdated",
      case when concat(c.reloptions) !~ 'security_invoker' then c.relowner::int8 end as "runsAs"`,
    trees: "concat(x.ev_qual, x.ev_action)",
  },
  policy: {
    key: ["x.polrelid", "oid"],
    from: "pg_policy x, pg_class c",
    where: "c.oid = x.polrelid and (c.relrowsecurity or row_security_active(c.oid))",
    stamp: `x.oid, x.xmin, c.relowner, c.relforcerowsecurity, ${IS_OUTDATED}, row_security_active(c.oid),
      array (select pg_has_role(r, 'usage') from unnest(x.polroles) r where r <> '0')`,
    columns: `${nameOf("c.oid")} as relation, x.polname as name, x.polcmd = any ('{r,*}') as "isForReads",
      ${IS_OUTDATED} as "isOutdated", case when not c.relforcerowsecurity then c.relowner::int8 end as exempt,
      row_security_active(c.oid) and exists (
        select from unnest(x.polroles) r where case when r = '0' then true else pg_has_role(r, 'usage') end) as "bindsSession"`,
    trees: "concat(x.polqual, x.polwithcheck)",
  },
  default: {
    key: ["x.adrelid", "oid"],
    from: "pg_attrdef x",
    where: "true",
    stamp: "x.oid, x.xmin",
    columns: `(pg_identify_object('pg_class'::regclass, x.adrelid, x.adnum)).identity as column`,
    trees: "x.adbin::text",
  },
  // The planner works out the constant calls in a table's indexes, constraints, statistics and partition keys.
  folded: {
    key: ["x.relation", "oid"],
    from: `(select i.indrelid, 'pg_class'::regclass, i.indexrelid, ${INDEX_TREES} from pg_index i union all
      select c.conrelid, 'pg_constraint'::regclass, c.oid, c.conbin::text from pg_constraint c union all
      select s.stxrelid, 'pg_statistic_ext'::regclass, s.oid, s.stxexprs::text from pg_statistic_ext s union all
      select k.oid, 'pg_class'::regclass, p.partrelid, p.partexprs::text from pg_class k, ${foldingKeys("k")}) x (relation, catalog, oid, tree)`,
    where: `x.tree ~ ${FOLDS}`,
    stamp: "x.relation, x.oid",
    columns: "(select concat_ws(' ', o.type, o.identity) from pg_identify_object(x.catalog, x.oid, 0) o) as label",
    trees: "x.tree",
  },
  foreign: {
    key: ["x.ftrelid", "oid"],
    from: "pg_foreign_table x",
    where: "true",
    stamp: `x.ftrelid, ${RUNS_PROGRAM}`,
    columns: `${nameOf("x.ftrelid")} as relation, ${RUNS_PROGRAM} as "runsProgram"`,
  },
  child: {
    key: ["x.inhparent", "oid"],
    from: "pg_inherits x",
    where: leadsFurther("x"),
    stamp: "x.inhparent, x.inhrelid",
    columns: "x.inhrelid::int8 as oid",
  },
  column: {
    key: ["x.attrelid", "oid"],
    from: "pg_attribute x",
    where: "x.attnum > 0 and not x.attisdropped",
    stamp: "x.attrelid, x.attname, x.atttypid",
    columns: "x.attname as name, x.atttypid::int8 as type",
  },
  function: {
    key: ["x.oid", "oid"],
    from: "pg_proc x",
    where: "true",
    stamp: `x.oid, x.xmin, ${schemaOf("x.pronamespace")}, ${EXTENSION}, ${IS_OUTDATED}`,
    columns: `x.oid::int8, ${schemaOf("x.pronamespace")} as schema, x.proname as name, ${EXTENSION} as extension,
      (select lanname from pg_language l where l.oid = x.prolang) as language, ${IS_OUTDATED} as "isOutdated",
      ${isVolatile("x")} as "isVolatile", x.provolatile = 'i' as "isImmutable", x.prokind = 'a' as "isAggregate",
      encode(convert_to(x.prosrc, case when getdatabaseencoding() = 'SQL_ASCII' then 'SQL_ASCII' else 'UTF8' end), 'hex') as source,
      case when x.prolang < '${C}' and x.prokind <> 'a' then (
        select min(b.proname::text) from pg_proc b where b.prosrc = x.prosrc and not ${isUsers("b.oid")}) end as "aliasOf",
      case when x.prokind = 'f' then x.pronargs - x.pronargdefaults else 0 end as "minArguments",
      case when x.prokind = 'f' and x.provariadic = '0' then x.pronargs end as "maxArguments",
      coalesce(x.proargnames, array_fill(''::text, array [x.pronargs::int4])) as "argumentNames",
      exists (select from pg_type t where t.oid = x.proargtypes[0] and (t.typtype = any ('{c,p,d}') or x.provariadic <> '0'
        or exists (select from pg_cast c where c.casttarget = t.oid and ${isUsers("c.castsource")} and c.castcontext = 'i'))) as "takesRow",
      ((x.proargtypes::oid[] || x.proallargtypes) || x.prorettype)::int8[] as types,
      (select substr(s, 13) from unnest(x.proconfig) s where starts_with(s, 'search_path=')) as "searchPath",
      concat(x.proconfig) ~ '[{,]"?[^=,]*[.][^=,]*=' as "setsCustom",
      x.prosecdef or concat(x.proconfig) ~ '(role|session_authorization)=' as "changesRole"`,
    trees: `concat(x.prosqlbody, x.proargdefaults, ' ', ${calling(
      `(select unnest(${AGGREGATE_PARTS}) from pg_aggregate a where a.aggfnoid::oid = x.oid)`,
    )})`,
  },
  operator: { ...OPERATORS, key: ["x.oid", "oid"] },
  type: {
    key: ["x.oid", "oid"],
    from: "pg_type x",
    where: "true",
    stamp: `x.oid, ${TYPE_PARTS}`,
    columns: `x.typtype = 'd' as "isDomain", (${TYPE_PARTS})::int8[] as parts`,
  },

  // These two can run where the statement names neither them nor their types.
  cast: {
    from: "pg_cast x",
    where: `x.oid >= '${FIRST_USER_OID}' and ${needsFollowing("x.castfunc")}`,
    stamp: "x.oid, x.xmin",
    columns: `x.castsource::int8 as source, x.casttarget::int8 as target, x.castcontext = 'e' as "isExplicit",
      format_type(x.castsource, null) as "sourceName", format_type(x.casttarget, null) as "targetName"`,
    trees: "concat(':funcid ', x.castfunc)",
  },
  domainCheck: {
    from: "pg_constraint x",
    where: `x.contypid >= '${FIRST_USER_OID}' and exists (
      select from regexp_matches(x.conbin::text, 'funcid ([0-9]+)', 'g') m
      where (select f.provolatile = 'v' or (${isUsers("f.oid")} and f.prolang <> '${C}') from pg_proc f where f.oid = m[1]::oid) offset 0)`,
    stamp: "x.oid, x.xmin",
    columns: "x.contypid::int8 as type, format_type(x.contypid, null) as name",
    trees: "x.conbin::text",
  },

  preparedStatement: textOf("pg_prepared_statements"),
  cursor: textOf("pg_cursors"),

  // The server resolves names in the latest catalog, even where a query of the catalog sees an older snapshot.
  newer: {
    key: ["x.name", "text"],
    from: "unnest($keys) x (name)",
    where: `current_setting('transaction_isolation') <> 'read committed' and case
      when cardinality(parse_ident(x.name)) = 1
        or has_schema_privilege(to_regnamespace(quote_ident((parse_ident(x.name))[1]))::oid, 'usage')
      then (to_regproc(x.name) is not null and not exists (select from pg_proc f where f.oid = to_regproc(x.name)::oid offset 0))
        or (to_regclass(x.name) is not null and not exists (select from pg_class c where c.oid = to_regclass(x.name)::oid offset 0)
          and (pg_relation_filenode(to_regclass(x.name)) is null or row_security_active(to_regclass(x.name)::oid))) end`,
    stamp: "x.name",
    columns: "x.name",
  },
};
