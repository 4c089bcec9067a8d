// Which of PostgreSQL's own relations, functions and settings can be used under privacy rules.
import { runsText } from "../sql/builtins.ts";
import type { ColumnPrivacy, RelationPrivacy } from "./relation.ts";

const whole = (...patterns: readonly string[]): RegExp => new RegExp(`^(?:${patterns.join("|")})$`);

/** These describe the schema or count events. The rest hold values, statements, files or secrets. */
const CATALOGS = whole(
  "pg_(aggregate|am|amop|amproc|attrdef|attribute|auth_members|cast|class|collation|constraint|conversion|database)",
  "pg_(default_acl|depend|description|enum|event_trigger|extension|foreign_(data_wrapper|server|table)|index|inherits)",
  "pg_(init_privs|language|namespace|opclass|operator|opfamily|partitioned_table|policy|proc|publication\\w*|range)",
  "pg_(rewrite|seclabels?|sequences?|shdepend|shdescription|statistic_ext|tablespace|transform|trigger|ts_\\w+|type)",
  "pg_(available_extension(s|_versions)|group|indexes|locks|matviews|policies|replication_slots|roles|rules|settings)",
  "pg_(tables|timezone_(abbrevs|names)|user|views|wait_events|prepared_xacts)",
  "pg_stat_(all|sys|user)_(tables|indexes)",
  "pg_stat_(activity|archiver|database(_conflicts)?|gssapi|replication|ssl|subscription)",
);

const COUNTS_PAGES = whole("pg_statio_\\w+", "pg_stat_(bgwriter|checkpointer|io|wal)");

/** Where extensions and afpsql itself keep copies of tables' rows. */
const COPIES = /^(pg_toast|_timescaledb_|agent_gate|afpsql($|_store))/;

export const isCatalog = (schema: string): boolean => schema === "pg_catalog" || schema === "information_schema";

/** Completes a sentence about a relation that can't be read, whatever the rules name. */
export function whyUnreadable(schema: string, name: string): string | undefined {
  if (COPIES.test(schema)) return "may hold copies of private values";
  const isOpen = schema === "pg_catalog" ? CATALOGS.test(name) : !isCatalog(schema) || !/user_mapping/.test(name);
  if (schema === "pg_catalog" && COUNTS_PAGES.test(name)) return "counts pages, which depend on private values' sizes";
  if (schema === "pg_catalog" && name === "pg_stat_user_functions") return "counts calls that private values decide";
  return isOpen ? undefined : "may hold private values, or statements that quote them";
}

const WITHHELD_COLUMNS = whole(
  // Other sessions' SQL quotes their values, and a sequence may fill a masked key.
  "pg_stat_activity.query|pg_sequences.last_value",
  // The value of each row that is older than its column.
  "pg_attribute.attmissingval",
  // TRUNCATE and REFRESH draw it from the counter of OIDs, which each value that is long enough for TOAST advances.
  "pg_class.relfilenode",
  // These follow the values' sizes: pages, WAL, TOAST rows, places in a page, and room left in one.
  "pg_class.rel(pages|allvisible|allfrozen)|pg_locks.(page|tuple)",
  "pg_(stat_replication|stat_subscription|replication_slots).(\\w+_lsn|safe_wal_size)",
  "pg_stat_database.(blks_\\w+|temp_\\w+|tup_\\w+)|pg_stat_\\w+.n_tup_(hot|newpage)_upd",
);

export const isWithheldCatalogColumn = (relation: string, column: string): boolean =>
  WITHHELD_COLUMNS.test(`${relation}.${column}`);

const NAMING_COLUMNS = whole(
  "(rel|table|view|matview|index|indexrel|sequence|schema|nsp|att|typ)name|attnum|ordinal_position",
  "(table|column|sequence|udt)_name|(table|sequence|udt)_schema",
);

/** The column of a catalog says which object a row is about, or refers to. */
export const listsObjects = ({ schema }: RelationPrivacy, { name, type }: ColumnPrivacy): boolean =>
  isCatalog(schema) && (type === "oid" || NAMING_COLUMNS.test(name));

const OPEN_FUNCTIONS = whole(
  "pg_get_(\\w+def|expr|function_\\w+|keywords|serial_sequence|userbyid|partition_constraintdef|statisticsobjdef_\\w+)",
  "pg_(available_extensions|relation_is_publishable)",
  "pg_(\\w+_is_visible|has_role|typeof|collation_for|backend_pid|blocking_pids|postmaster_start_time|conf_load_time)",
  "pg_(sleep(_for|_until)?|size_(pretty|bytes)|is_in_recovery|client_encoding|encoding_to_char|char_to_encoding)",
  "pg_(current_(xact_id(_if_assigned)?|snapshot)|snapshot_\\w+|xact_status|last_xact_replay_timestamp|trigger_depth)",
  "pg_(partition_(tree|root|ancestors)|describe_object|identify_object|options_to_table)",
  "pg_((try_)?advisory_\\w+|my_temp_schema|is_other_temp_schema|relation_is_updatable|column_is_updatable|notify)",
  "pg_(basetype|lsn|timezone_(names|abbrevs)|jit_available|tablespace_location|index(am|_column)?_has_property)",
);
const CLOSED_FUNCTIONS = whole(
  "pg_\\w+|lo_\\w+|lo(read|write)|\\w+_to_xml\\w*|current_query|currtid2?|binary_upgrade_\\w+",
  "reg(class|type|procedure|operator)(in|out)|brin_\\w+|gin_clean_pending_list|(domain|array|record|range|multirange)_in",
);

/** A system column that counts the statements before a row's own in its transaction. `cmin(row)` reads it too. */
export const isCommandNumber = (name: string | undefined): boolean => name === "cmin" || name === "cmax";
export const COUNTS_WRITES = "could tell how many private rows a trigger has written";

/** Completes a sentence about a call of a built-in function. `first` is its first argument, if that is a literal. */
export function whyUncallable(name: string, argumentCount: number, first: string | undefined): string | undefined {
  if (name === "current_setting")
    return first && isReadable(first) ? undefined : "needs the name of an ordinary setting, as a literal";
  if (name === "set_config")
    return first && CUSTOM.test(first) ? undefined : "can only set a custom setting, named by a literal";
  if (name === "lastval" || isCommandNumber(name)) return COUNTS_WRITES;
  if (runsText(name, argumentCount)) return "runs SQL that is given as text";
  if (OPEN_FUNCTIONS.test(name) || !CLOSED_FUNCTIONS.test(name)) return undefined;
  return name.endsWith("_size") ? "gives a size, which depends on private values" : "can read around the rules";
}

const TELLING_CATALOGS = whole(
  "pg_(stat|toast|largeobject|user_mapping|subscription)\\w*",
  "pg_(attribute|authid|class|cursors|locks|prepared_statements|replication_slots|sequences|shadow)",
);

/** A word in a function's body that names a relation with private rows or columns, which it would read as they are. */
export const namesClosedCatalog = (word: string): boolean => TELLING_CATALOGS.test(word);

export const isReadable = (setting: string): boolean => !/^afpsql\./i.test(setting);

const CUSTOM = /^(?!(afpsql|auto_explain|pgaudit|plpgsql|pg_\w+)\.)\w+\.[\w.]+$/i;
const SETTINGS = whole(
  "search_path|role|session_authorization|timezone|datestyle|intervalstyle|extra_float_digits|bytea_output|lc_\\w+",
  "(statement|lock|transaction|idle_\\w+)_timeout|application_name|client_encoding|standard_conforming_strings",
  "(default_)?transaction( snapshot|_\\w+)?|session characteristics|work_mem|jit|max_parallel_\\w+",
  "default_text_search_config|xmloption|row_security|check_function_bodies|client_min_messages|plan_cache_mode",
);

/** Others could print plans and parameters, or price a scan in a private column's order below any other. */
export const isSettable = (setting: string): boolean => SETTINGS.test(setting.toLowerCase()) || CUSTOM.test(setting);

/** Extensions whose functions compute on their arguments, and read no table that they are not given by name. */
export const COMPUTING_EXTENSIONS = whole(
  "btree_gin|btree_gist|citext|cube|earthdistance|fuzzystrmatch|hstore|intarray|isn|ltree|pg_trgm|pgcrypto|pg_uuidv7",
  "seg|unaccent|uuid-ossp|vector",
);
