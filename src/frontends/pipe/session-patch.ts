import * as z from "zod";
import { flagSchemas } from "../../connect/flags-schema.ts";
import { NAMING_OUR_KEYS } from "../../connect/misnamed.ts";
import { FLAG_NAMES, type FlagName } from "../../protocol/connection-flags.ts";

const clearable = Object.fromEntries(FLAG_NAMES.map((name) => [name, flagSchemas[name].nullish()])) as {
  readonly [Name in FlagName]: z.ZodOptional<z.ZodNullable<(typeof flagSchemas)[Name]>>;
};

const operators = z.never("only the operator chooses the actions: use a flag or a profile").optional();

/** One entry of `config.sessions`. A field that is absent stays as it is, and null clears it. */
export const sessionPatch = z.strictObject(
  {
    ...clearable,
    actions: operators,
    actions_only: operators,
    password_command: z.null("a request can't name a program to run: use --password-command or a profile").optional(),
  },
  NAMING_OUR_KEYS,
);
