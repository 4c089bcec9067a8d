import { dirname } from "node:path";
import {
  ALTERNATIVES,
  type ConnectionFlags,
  connectionFlag,
  FLAG_KINDS,
  type FlagName,
  given,
  patched,
} from "../protocol/connection-flags.ts";
import { Failure } from "../protocol/errors.ts";
import { advice, commandLine, flag, sentences } from "../protocol/hint.ts";
import { allRules, type PrivacyRules, RULE_FLAGS, withAddedRules } from "../protocol/privacy-rules.ts";
import type { ProfileBinding } from "../protocol/profile-binding.ts";
import { ACTION_FLAGS, chosenActions } from "./actions.ts";
import { badSetting } from "./failures.ts";
import { type Keeping, keptOpen } from "./kept/keeping.ts";
import {
  type Environment,
  flagsOfEnvironment,
  ownKeywords,
  secretOf,
  variableOf,
  withLibpqDefaults,
  without,
} from "./layers.ts";
import type { Keywords } from "./libpq/keywords.ts";
import { connectionSettings, limitsOf } from "./libpq/settings.ts";
import type { Profile } from "./profiles.ts";
import { profilesPath } from "./profiles-path.ts";
import { serverTarget } from "./server-target.ts";
import { lockedEnvironment, refuseIfLocked, systemProfiles } from "./system-profiles.ts";
import type { Destination, Target } from "./target.ts";
import { direct } from "./transports/direct.ts";
import type { Transport } from "./transports/transport.ts";
import { splitWords } from "./transports/words.ts";

/** The flags that choose a database, after which a read connection from the environment would be another one's. */
const CHOOSING: readonly FlagName[] = [...ALTERNATIVES.dsn, "host", "port", "dbname", "ssh", "container"];

function checkValues(flags: ConnectionFlags): void {
  for (const name of given(flags)) {
    const values = [flags[name]].flat().map(String);
    if (values.some((value) => value.includes("\0")))
      throw badSetting(`${connectionFlag(name)} contains a NUL character`);
    const mayHoldUri = FLAG_KINDS[name] === "secret" || name === "dbname" || name === "password_command";
    if (!mayHoldUri && values.some((value) => /(postgres(ql)?|pgsql|postgis)(\+\w+)?:\/\//.test(value))) {
      throw badSetting(
        `${connectionFlag(name)} holds a connection string`,
        advice`Give that with ${flag("dsn_secret")}.`,
      );
    }
    // Most likely a shell variable that is not set. Falling back would reach some other database.
    const needed = name === "password_command" ? values.slice(0, 1) : values;
    if (name !== "password_secret" && needed.some((value) => !value.trim())) {
      throw badSetting(`${connectionFlag(name)} is empty`, "Give it a value, or leave it out.");
    }
  }
}

async function transportOf(flags: ConnectionFlags, merged: ConnectionFlags, env: Environment): Promise<Transport> {
  for (const family of ["ssh", "container"] as const) {
    const orphan = !merged[family] && given(flags).find((name) => name.startsWith(family));
    if (orphan) throw badSetting(`${connectionFlag(orphan)} needs ${connectionFlag(family)}`);
  }
  if (!merged.ssh && !merged.container) return direct;
  return (await import("./transports/remote.ts")).remoteTransport(merged, env.all);
}

/** The target, whose failures to connect pass through `explain`. */
function explaining(target: Target, explain: (failure: Failure) => Failure | Promise<Failure>): Target {
  const fail = async (error: unknown): Promise<never> => {
    throw error instanceof Failure && error.code === "connect_failed" ? await explain(error) : error;
  };
  return {
    ...target,
    open: (signal) => target.open(signal).catch(fail),
    borrow: async (signal) => target.borrow?.(signal).catch(fail),
  };
}

interface FromProfile {
  /** Where a password command runs. */
  readonly folder?: string;
  readonly binding?: ProfileBinding;
}

async function targetsOf(
  flags: ConnectionFlags,
  variables: ConnectionFlags,
  env: Environment,
  keeping: Keeping,
  { folder, binding }: FromProfile = {},
): Promise<Destination> {
  const merged = { ...variables, ...without(flags, []) };
  const transport = await transportOf(flags, merged, env);
  const targetOf = async (own: Keywords): Promise<Target> => {
    const [keywords, libpqVariables] = await withLibpqDefaults(own, env);
    const command = own.password_command;
    const passwordCommand = command
      ? { words: splitWords("password_command", command), env: env.all, folder }
      : undefined;
    const named = connectionSettings(keywords, env.libpq, transport.defaultHost);
    // The role comes last, since it may not set all that the login may.
    const session = { ...named.session, ...binding?.settings, ...(binding?.role && { role: binding.role }) };
    const settings = { ...named, session, passwordCommand };
    const target = { ...serverTarget(transport, settings, libpqVariables), binding };
    return keptOpen(target, settings, merged, env.all, keeping);
  };
  const own = await ownKeywords(flags, variables, env);
  const target = await targetOf(own);
  const withCause = async (failure: Failure): Promise<Failure> =>
    failure.fields.reason === "password"
      ? (await import("./borrowed-password.ts")).blamingBorrowedPassword(failure, own, [flags, variables], env)
      : failure;
  const ownRead = given(flags).some((name) => [...CHOOSING, ...ALTERNATIVES.readDsn].includes(name));
  const readDsn = await secretOf(ownRead ? flags : variables, "readDsn", env.all);
  return {
    target: merged.user ? explaining(target, withCause) : target,
    limits: limitsOf(own),
    readTarget: readDsn ? await targetOf(await ownKeywords({ dsn_secret: readDsn }, {}, env)) : undefined,
  };
}

async function profileDestination(
  name: string,
  flags: ConnectionFlags,
  env: NodeJS.ProcessEnv,
  keeping: Keeping,
  system: string | undefined,
): Promise<Destination> {
  const [stray] = given(without(flags, ["profile", ...ALTERNATIVES.password]));
  if (stray) {
    const hint = "A profile's limits and credentials belong to its own database. Add another profile instead.";
    throw badSetting(`${connectionFlag(stray)} can't be combined with the profile "${name}"`, hint);
  }
  const { readProfile, sealedEnvironment } = await import("./profiles.ts");
  const { connection, binding, maySwitchTo, ...rules } = await readProfile(name, env, system);
  checkValues(connection);
  const { password_secret, password_secret_env } = flagsOfEnvironment(env);
  const own = patched(connection, without(flags, ["profile"]));
  const sealed = { all: env, libpq: sealedEnvironment(env) };
  const targets = await targetsOf(
    own,
    { password_secret, password_secret_env },
    sealed,
    { ...keeping, profile: connection.keep_open, rules: { ...keeping.rules, ...rules, profile: name } },
    { binding, folder: flags.password_command ? undefined : dirname(system ?? profilesPath(env)) },
  );
  return { ...targets, ...rules, limits: { ...targets.limits, ...rules.limits }, profile: name };
}

export interface SessionFlags extends ConnectionFlags {
  /** The profile under which a pipe was started. It binds each of that pipe's sessions. */
  readonly startedUnder?: string;
  /** A request chose where this session leads, so the operator's password command is not run for it. */
  readonly isRequested?: boolean;
  /** Those that a request has added to the operator's. */
  readonly requestedRules?: PrivacyRules;
}

/** Two profiles may name one database in ways that we can't match up, so the first one's rules bind every other. */
function boundBy(first: string, { ceiling, policy, rules, actions }: Profile, destination: Destination): Destination {
  if (actions?.isOnly && !destination.actions?.isOnly)
    throw new Failure(
      "forbidden",
      `the profile "${first}" offers only actions, so it can't lead to one that takes SQL`,
    );
  // A lookup of the other's would loosen a mask of the first's, and one of the first's a mask of the other's.
  const { lookup_columns: own = [] } = rules ?? {};
  const { lookup_columns: others = [] } = destination.rules ?? {};
  const lookup_columns = own.filter((pattern) => !destination.rules || others.includes(pattern));
  const both = { ...allRules(rules, destination.rules, { mask_columns: [...own, ...others] }), lookup_columns };
  const bound = rules ? { ...destination, rules: both } : destination;
  return ceiling === "read" || policy ? { ...bound, ceiling: "read" } : bound;
}

/** DATABASE_URL is often the application's own login to production, so it is only ever used when asked for. */
function mentioningUrl(target: Target, env: NodeJS.ProcessEnv): Target {
  const hint = env.DATABASE_URL
    ? advice`DATABASE_URL is set, but is not used unless you add ${flag("dsn_secret_env", "DATABASE_URL")} or run ${commandLine("init")}.`
    : advice`If your project has a DATABASE_URL in a .env file, run ${commandLine("init")}.`;
  return explaining(target, (failure) => failure.with({ hint: sentences(failure.fields.hint, hint) }));
}

/** Applies flags, then the profile, then AFPSQL_*, then PG*. It opens no connection. */
export async function resolveDestination(
  flags: SessionFlags,
  env: NodeJS.ProcessEnv,
  process: { readonly isReadOnly?: boolean; readonly isOneShot?: boolean } = {},
): Promise<Destination> {
  const destination = await destinationOf(flags, env, process);
  const variables = flagsOfEnvironment(env);
  const actions = chosenActions(destination, flags, variables);
  if (actions?.isOnly && flags.isRequested && destination.profile === undefined)
    throw new Failure("forbidden", "only named actions are offered here, so a request can't describe a connection");
  const [lasting, ...added] = [destination.rules, allRules(flags, variables), flags.requestedRules].filter(Boolean);
  const rules = added.reduce(withAddedRules, lasting);
  return { ...destination, actions, rules, lastingRules: added.length > 0 ? lasting : undefined };
}

async function destinationOf(
  { startedUnder, isRequested, ...named }: SessionFlags,
  callers: NodeJS.ProcessEnv,
  { isReadOnly = false, isOneShot = false },
): Promise<Destination> {
  checkValues(named);
  const system = systemProfiles();
  const env = system ? lockedEnvironment(callers) : callers;
  const withheld: readonly FlagName[] = [
    ...RULE_FLAGS,
    ...ACTION_FLAGS,
    ...(isRequested ? ["password_command" as const] : []),
  ];
  const { keep_open: flagged, ...flags } = without(named, withheld);
  const { keep_open: variable, ...variables } = without(flagsOfEnvironment(env), withheld);
  const keeping = { flag: flagged, variable, isOneShot, rules: { isReadOnly } };
  const chooser = given(flags).length > 0 ? flags : variables;
  const profile = flags.profile ?? startedUnder ?? variables.profile;
  if (system && (chooser.demo || profile === undefined)) refuseIfLocked("a connection without one", system);
  if (system && flags.password_command) refuseIfLocked(connectionFlag("password_command"), system);
  if (chooser.demo && !(startedUnder && isRequested)) {
    const [rival] = given(without(chooser, ["demo"]));
    const label = chooser === flags ? connectionFlag : variableOf;
    if (rival) throw badSetting(`${label("demo")} can't be combined with ${label(rival)}`, "Keep one of them.");
    return { target: (await import("./demo/target.ts")).demoTarget(env) };
  }
  if (profile === undefined) {
    if (isReadOnly) (await import("./transports/programs.ts")).refusePrograms({ ...variables, ...flags });
    const destination = await targetsOf(flags, variables, { all: env, libpq: env }, keeping);
    return given(chooser).length > 0 ? destination : { ...destination, target: mentioningUrl(destination.target, env) };
  }
  if (startedUnder === undefined || startedUnder === profile)
    return profileDestination(profile, flags, env, keeping, system);
  const first = await (await import("./profiles.ts")).readProfile(startedUnder, env, system);
  if (!first.maySwitchTo.includes(profile)) {
    const hint = `Its may_switch_to lists ${first.maySwitchTo.join(", ") || "no profile"}.`;
    throw badSetting(`a pipe started under the profile "${startedUnder}" can't use the profile "${profile}"`, hint);
  }
  return boundBy(startedUnder, first, await profileDestination(profile, flags, env, keeping, system));
}

/** For afpsql's own database, which only the operator names. No AFPSQL_* or PG* variable has a say in it. */
export async function storeTarget(dsn_secret: string, { HOME, PATH }: NodeJS.ProcessEnv): Promise<Target> {
  const env = { HOME, PATH };
  return (
    await targetsOf({ dsn_secret }, {}, { all: env, libpq: env }, { isOneShot: false, rules: { isReadOnly: false } })
  ).target;
}
