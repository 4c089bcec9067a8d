import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as z from "zod";
import type { ConnectionFlags } from "../protocol/connection-flags.ts";
import { schemaFaults } from "../protocol/faults.ts";
import { MAX_SETTING } from "../protocol/limits.ts";
import { allRules } from "../protocol/privacy-rules.ts";
import type { ProfileBinding } from "../protocol/profile-binding.ts";
import { invalidFile, readToml } from "./documents.ts";
import { badSetting } from "./failures.ts";
import { homeFolder } from "./files.ts";
import { flagSchemas } from "./flags-schema.ts";
import { demandsTls } from "./libpq/security.ts";
import { NAMING_OUR_KEYS } from "./misnamed.ts";
import { roleSchema, settingsSchema } from "./profile-settings.ts";
import { profilesPath } from "./profiles-path.ts";
import { readSecretFile } from "./secret-file.ts";
import type { Destination } from "./target.ts";

const FORMAT_VERSION = 1;
const EXAMPLE = `The file has "version = ${FORMAT_VERSION}", then a [profiles.NAME] table for each profile.`;

const count = z.int().min(1).max(MAX_SETTING);
const duration = z.int().min(0).max(MAX_SETTING);

/** Strict, so that a misspelt rule is an error and not a rule that is missing. */
const profileSchema = z
  .strictObject(
    {
      ...flagSchemas,
      max_permission: z.enum(["read", "write"]),
      policy: z.string().min(1),
      environment: z.string().min(1),
      trusted_functions: z.array(z.string().regex(/^[^()]+$/, "write a function as [SCHEMA.]NAME, without arguments")),
      role: roleSchema,
      settings: settingsSchema,
      may_switch_to: z.array(z.string()),
      lookup_columns: z.array(z.string()),
      limits: z
        .strictObject({
          inline_max_rows: count,
          inline_max_bytes: count,
          batch_rows: count,
          batch_bytes: count,
          statement_timeout_ms: duration,
          lock_timeout_ms: duration,
        })
        .partial(),
    },
    NAMING_OUR_KEYS,
  )
  .omit({ profile: true, demo: true })
  .partial();

const fileSchema = z.strictObject({
  version: z.literal(FORMAT_VERSION, `this afpsql reads version = ${FORMAT_VERSION}`),
  profiles: z.record(z.string(), profileSchema).default({}),
});

const BY_VARIABLE =
  "a variable can't choose the server of a system-wide profile: use dsn_secret, dsn_secret_file or host";

const systemFileSchema = fileSchema.extend({
  store_dsn_secret_file: z.string().min(1).optional(),
  profiles: z
    .record(
      z.string(),
      profileSchema.extend({
        dsn_secret_env: z.never(BY_VARIABLE).optional(),
        read_dsn_secret_env: z.never(BY_VARIABLE).optional(),
      }),
    )
    .default({}),
});

export interface Profile
  extends Pick<
    Destination,
    "limits" | "ceiling" | "policy" | "environment" | "trustedFunctions" | "rules" | "actions"
  > {
  readonly connection: ConnectionFlags;
  readonly binding?: ProfileBinding;
  /** The other profiles that a pipe started under this one may use. */
  readonly maySwitchTo: readonly string[];
}

async function readFile<Schema extends z.ZodType>(path: string, schema: Schema): Promise<z.output<Schema>> {
  // Compiling a schema costs more than it saves on one use.
  const { data, error } = schema.safeParse(await readToml(path), { jitless: true });
  if (!error) return data;
  throw invalidFile(path, schemaFaults(error), EXAMPLE);
}

/** A system-wide file's secrets are read without the caller's variables, which `${NAME}` in a dotenv file would bring in. */
const systemSecret = (reference: string): Promise<string> => readSecretFile(reference, {});

/** The connection string of the store that the system-wide file names for servers, if it names one. */
export async function systemStore(system: string): Promise<string | undefined> {
  const { store_dsn_secret_file: reference } = await readFile(system, systemFileSchema);
  return reference && systemSecret(resolve(dirname(system), reference));
}

/** `system` is the system-wide file, which takes the place of the user's. */
export async function readProfile(name: string, env: NodeJS.ProcessEnv, system?: string): Promise<Profile> {
  const path = system ?? profilesPath(env);
  if (!existsSync(path)) throw badSetting(`there is no profile "${name}": ${path} does not exist`, EXAMPLE);
  const data: z.output<typeof fileSchema> = await readFile(path, system ? systemFileSchema : fileSchema);
  const profiles = new Map(Object.entries(data.profiles));
  const profile = profiles.get(name);
  if (!profile)
    throw badSetting(
      `there is no profile "${name}" in ${path}`,
      `It has: ${[...profiles.keys()].join(", ") || "none"}.`,
    );

  // Relative to the file, so that the folder afpsql runs in can't swap the policy or the secret.
  const located = (file: string): string =>
    resolve(
      dirname(path),
      file.replace(/^~(?=[/\\])/, () => homeFolder(env)),
    );
  const { max_permission: ceiling = "read", policy, environment, limits, trusted_functions, ...rest } = profile;
  const {
    hide_tables,
    hide_columns,
    mask_columns,
    lookup_columns,
    role,
    settings = {},
    may_switch_to: maySwitchTo = [],
    actions,
    actions_only = false,
    ...connection
  } = rest;
  if (actions_only && !actions) throw badSetting(`the profile "${name}" has actions_only, and no actions`);
  if (Object.keys(connection).every((key) => key === "keep_open"))
    throw badSetting(`the profile "${name}" names no database`, EXAMPLE);
  if (connection.dsn_secret_file) connection.dsn_secret_file = located(connection.dsn_secret_file);
  if (system && connection.dsn_secret_file && !connection.dsn_secret) {
    connection.dsn_secret = await systemSecret(connection.dsn_secret_file);
    delete connection.dsn_secret_file;
  }
  if (!connection.ssh) connection.container_compose_files &&= connection.container_compose_files.map(located);
  const unknown = maySwitchTo.find((other) => !profiles.has(other));
  if (unknown !== undefined)
    throw badSetting(`the profile "${name}" may switch to "${unknown}", which is not in ${path}`);
  const binds = role !== undefined || Object.keys(settings).length > 0;
  return {
    connection,
    binding: binds ? { profile: name, role, settings, trustedFunctions: trusted_functions } : undefined,
    maySwitchTo,
    ceiling,
    policy: policy && located(policy),
    environment,
    limits,
    trustedFunctions: trusted_functions,
    actions: actions ? { path: located(actions), isOnly: actions_only } : undefined,
    rules: allRules({ hide_tables, hide_columns, mask_columns, lookup_columns }),
  };
}

/** The variables that can neither lead a profile to another server nor weaken its connection. */
export function sealedEnvironment(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const {
    HOME,
    APPDATA,
    PGPASSWORD,
    PGPASSFILE,
    PGAPPNAME,
    PGCONNECT_TIMEOUT,
    PGREQUIREAUTH,
    PGSSLMODE,
    PGCHANNELBINDING,
  } = env;
  return {
    ...{ HOME, APPDATA, PGPASSWORD, PGPASSFILE, PGAPPNAME, PGCONNECT_TIMEOUT, PGREQUIREAUTH },
    ...(demandsTls(PGSSLMODE) && { PGSSLMODE }),
    ...(PGCHANNELBINDING === "require" && { PGCHANNELBINDING }),
  };
}
