// What other tools call our connection settings.
import type { z } from "zod";
import type { FlagName } from "../protocol/connection-flags.ts";

const MEANINGS: readonly (readonly [RegExp, FlagName])[] = [
  [/^(dsn|ur[il]|(db|database)_?ur[il]|connection_?(string|ur[il]))$/i, "dsn_secret"],
  [/^dsn_env$/, "dsn_secret_env"],
  [/^dsn_file$/, "dsn_secret_file"],
  [/^read_dsn$/, "read_dsn_secret"],
  [/^conninfo$/, "conninfo_secret"],
  [/^password$/, "password_secret"],
  [/^password_env$/, "password_secret_env"],
  [/^(db|database)$/, "dbname"],
  [/^username$/, "user"],
];

export const flagMeantBy = (key: string): FlagName | undefined => MEANINGS.find(([pattern]) => pattern.test(key))?.[1];

/** For a strict object of connection settings: its refusal of a key names ours for it. */
export const NAMING_OUR_KEYS = {
  error(issue: z.core.$ZodRawIssue): string | undefined {
    if (issue.code !== "unrecognized_keys" || !issue.keys.some(flagMeantBy)) return undefined;
    const keys = issue.keys.map((key) => (flagMeantBy(key) ? `"${key}" (use ${flagMeantBy(key)})` : `"${key}"`));
    return `Unrecognized key${keys.length > 1 ? "s" : ""}: ${keys.join(", ")}`;
  },
};
