// What is known of extensions' functions, beyond their volatility. The gate is built from the same lists.

/** For each extension, patterns of its functions' names. They mean the same to JavaScript and to PostgreSQL. */
export type Lists = Readonly<Record<string, readonly string[]>>;

/**
 * Functions that only read, or whose effect a rollback undoes, though they are volatile or call what is. Their bodies are
 * not followed. Any other volatile function of an extension is refused.
 */
export const HARMLESS: Lists = {
  // Those that come with PostgreSQL. bt_index_parent_check is left out, since it blocks writes to the table.
  amcheck: ["bt_index_check", "gin_index_check", "verify_heapam"],
  dblink: ["dblink_(build_sql_(delete|insert|update)|current_query|get_connections|get_pkey)"],
  old_snapshot: ["pg_old_snapshot_time_mapping"],
  pageinspect: [
    "(brin|bt|fsm|gin|gist|hash|heap)_(multi_|leaf|meta)?page_\\w+",
    "page_(checksum|header)|get_raw_page|tuple_data_split|heap_tuple_infomask_flags",
    "bt_metap|brin_revmap_data|hash_bitmap_info",
  ],
  pg_buffercache: ["pg_buffercache_(pages|numa_pages|summary|usage_counts)"],
  pg_freespacemap: ["pg_freespace"],
  pg_logicalinspect: ["pg_get_logical_snapshot_(info|meta)"],
  pg_prewarm: ["pg_prewarm"],
  pg_stat_statements: ["pg_stat_statements(_info)?"],
  pg_trgm: ["set_limit"],
  pg_visibility: ["pg_check_(frozen|visible)", "pg_visibility(_map(_summary)?)?"],
  pg_walinspect: ["pg_get_wal_(block_info|records?_info|stats)(_till_end_of_wal)?"],
  pgcrypto: ["fips_mode", "gen_(random_bytes|random_uuid|salt)", "pgp_(pub|sym)_encrypt(_bytea)?"],
  pgrowlocks: ["pgrowlocks"],
  pgstattuple: ["pg_relpages", "pgstat(gin|hash)?index", "pgstattuple(_approx)?"],
  postgres_fdw: ["postgres_fdw_get_connections"],
  sslinfo: ["ssl_(cipher|client_\\w+|extension_info|is_used|issuer_dn|issuer_field|version)"],
  tablefunc: ["normal_rand"],
  "uuid-ossp": ["uuid_generate_v(1|1mc|4)"],

  http: ["http_(header|list_curlopt)"],
  hypopg: ["hypopg(_get_indexdef|_hidden_indexes|_relation_size)?"],
  pg_uuidv7: ["uuid_generate_v7"],
  postgis: [
    "st_(clusterkmeans|generatepoints|symmetricdifference)",
    "_postgis_(join_selectivity|selectivity|stats)",
    "postgis_\\w*(version|date|installed|released|revision)",
    "checkauth|gettransactionid|longtransactionsenabled",
  ],
  postgis_raster: ["st_(rotation|setbandnodatavalue|setvalue)", "_st_asrasteragg_(trans|final)fn"],
  postgis_tiger_geocoder: ["location_extract_countysub_fuzzy", "\\w+_generate_(\\w+_)?script"],
  postgis_topology: [
    "_?asgml(edge|face)?|astopojson|geometry|find(layer|topology)|st_(simplify|srid)",
    "_?validatetopology\\w*",
  ],
  timescaledb: [
    "time_bucket_gapfill|locf|interpolate|first|last",
    "(get_approx|approximate)_row_count",
    "(hypertable|chunks|relation)_(approximate_)?(detailed_|local_|index_)?size",
    "(hypertable|chunk)_(compression|columnstore)_stats|compressed_chunk_(local|remote)_stats",
    "show_(chunks?|policies|tablespaces)|chunk_(status|id_from_relid)|cagg_watermark(_materialized)?",
    "cagg_get_bucket_function_info|get_(partition_for_key|partition_hash|git_commit|os_info)",
    "generate_uuid(v7)?|to_(uuidv7|date|interval|timestamp(_without_timezone)?|unix_microseconds)",
    "time_to_internal|interval_to_usec|range_value_to_pretty|subtract_integer_from_now|partialize_agg",
  ],
};

/** Functions that call another server. Some are marked immutable, so that a generated column can use them. */
export const OUTWARD: Lists = {
  ai: ["\\w+_(embed|chat_complete|generate|moderate|rerank|classify|list_models)\\w*", "cohere_(de)?tokenize"],
  aws_lambda: ["_?invoke"],
  aws_ml: ["invoke_\\w+|detect_sentiment"],
  aws_s3: ["table_import_from_s3|query_export_to_s3"],
  azure_ai: [
    "create_embeddings|invoke|inference|generate|extract|is_true|rank",
    "analyze_sentiment|detect_language|extract_key_phrases|(linked|recognize(_pii)?)_entities|summarize_\\w+|translate",
  ],
  citus: ["(master_)?run_(command_)?on_\\w+"],
  google_ml_integration: ["(\\w+_)?embedding|(ml_)?predict_row|generate|rank"],
  http: ["http(_(get|post|put|patch|delete|head))?"],
  pg_net: ["http_(get|post|delete)"],
};

/** Languages whose every function runs on another server or in a shell. */
export const OUTWARD_LANGUAGES: readonly string[] = ["plproxy", "plsh"];

/** Compiled functions that build SQL from their arguments. */
export const SQL_BUILDERS: Lists = { postgis_raster: ["_?st_mapalgebra\\w*"] };

const whole = (patterns: readonly string[]): RegExp => new RegExp(`^(?:${patterns.join("|")})$`);

export function isListed(lists: Lists, { extension, name }: { extension: string | null; name: string }): boolean {
  return extension !== null && Object.hasOwn(lists, extension) && whole(lists[extension] ?? []).test(name);
}

const suspectNames = whole([OUTWARD, SQL_BUILDERS].flatMap((lists) => Object.values(lists).flat()));

/** A function of this name must be looked at even if it is compiled and immutable. */
export const isSuspectName = (name: string): boolean => suspectNames.test(name);
