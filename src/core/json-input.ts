import { Failure } from "../protocol/errors.ts";
import { checkNesting, type Json, parseJson } from "../protocol/json.ts";

/** The value of an input of the kind `json`. Text that starts no object, list or string stands for itself. */
export function jsonInput(name: string, given: Json): Json {
  if (typeof given !== "string" || !/^\s*[{["]/.test(given)) return given;
  checkNesting(given, name);
  try {
    return parseJson(given);
  } catch (error) {
    throw new Failure("invalid_request", `${name} is ${(error as Error).message}`);
  }
}
