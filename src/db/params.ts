import { Failure } from "../protocol/errors.ts";
import { encodeJson, type Json } from "../protocol/json.ts";
import { MAX_PARAMS } from "../protocol/limits.ts";
import type { SqlInput } from "../protocol/sql-source.ts";
import { arrayElement } from "../sql/quote.ts";
import { wrongParamCount } from "./round-trip-error.ts";
import type { TextParam, TransactionScope } from "./statement.ts";
import type { PgType } from "./values/types.ts";

const MAX_DIMENSIONS = 6;

export function checkParamCount(params: readonly Json[] = []): void {
  if (params.length <= MAX_PARAMS) return;
  throw new Failure("invalid_request", `${params.length} parameters are more than the limit of ${MAX_PARAMS}`);
}

/** The parameters as the text that PostgreSQL gets. Only an array costs a round trip, to learn what it binds to. */
export async function bindParams(tx: TransactionScope, { sql, params = [] }: SqlInput): Promise<TextParam[]> {
  if (!params.some(Array.isArray)) return textParams(params);
  const [described] = await tx.send([{ sql, describeOnly: true }]);
  if (described.paramTypes.length !== params.length) throw wrongParamCount(described.paramTypes.length, params.length);
  return textParams(params, described.params);
}

/** For `Statement.bindsNullElements`. */
export function hasNullElements(params: readonly Json[] = []): boolean {
  return params.some((value) => Array.isArray(value) && (value as unknown[]).flat(MAX_DIMENSIONS).includes(null));
}

/** `types` are those of a described statement; without them an array is taken for JSON. */
export function textParams(params: readonly Json[], types: readonly PgType[] = []): TextParam[] {
  checkParamCount(params);
  return params.map((value, index) => {
    const type = types[index];
    const text = Array.isArray(value) && type?.kind === "array" ? arrayLiteral(value, type) : scalarText(value);
    if (text?.isWellFormed() === false) {
      throw new Failure("invalid_params", `parameter $${index + 1} holds an unpaired UTF-16 surrogate`);
    }
    return text;
  });
}

function scalarText(value: Json): TextParam {
  return value === null || typeof value === "string" ? value : encodeJson(value);
}

function arrayLiteral(values: readonly Json[], type: PgType & { kind: "array" }): string {
  const { element } = type;
  const item = (value: Json): string => {
    if (value === null) return arrayElement(null);
    if (element.kind === "json") return arrayElement(encodeJson(value));
    if (!Array.isArray(value)) return arrayElement(scalarText(value));
    return element.kind === "array" ? arrayElement(arrayLiteral(value, element)) : arrayLiteral(value, type);
  };
  return `{${values.map(item).join(type.delimiter)}}`;
}
