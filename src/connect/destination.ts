import {
  ALTERNATIVES,
  type ConnectionFlags,
  FLAG_KINDS,
  type FlagName,
  given,
  patched,
  spelling,
} from "../protocol/connection-flags.ts";
import { badSetting } from "./failures.ts";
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
import { settingsOf } from "./libpq/settings.ts";
import { serverTarget } from "./server-target.ts";
import type { Destination, Target } from "./target.ts";
import { direct } from "./transports/direct.ts";
import type { Transport } from "./transports/transport.ts";

/** The flags that choose a database, after which a read connection from the environment would be another one's. */
const CHOOSING: readonly FlagName[] = [...ALTERNATIVES.dsn, "host", "port", "dbname", "ssh", "container"];

function checkValues(flags: ConnectionFlags): void {
  for (const name of given(flags)) {
    const values = [flags[name]].flat().map(String);
    if (values.some((value) => value.includes("\0"))) throw badSetting(`${spelling(name)} contains a NUL character`);
    const mayHoldUri = FLAG_KINDS[name] === "secret" || name === "dbname";
    if (!mayHoldUri && values.some((value) => /postgres(ql)?:\/\//.test(value))) {
      throw badSetting(`${spelling(name)} holds a connection string`, "Give that with --dsn-secret.");
    }
    // Most likely a shell variable that is not set. Falling back would reach some other database.
    if (name !== "password_secret" && values.some((value) => !value.trim())) {
      throw badSetting(`${spelling(name)} is empty`, "Give it a value, or leave it out.");
    }
  }
}

async function transportOf(flags: ConnectionFlags, variables: ConnectionFlags, env: Environment): Promise<Transport> {
  const merged = { ...variables, ...without(flags, []) };
  for (const family of ["ssh", "container"] as const) {
    const orphan = !merged[family] && given(flags).find((name) => name.startsWith(family));
    if (orphan) throw badSetting(`${spelling(orphan)} needs ${spelling(family)}`);
  }
  if (!merged.ssh && !merged.container) return direct;
  return (await import("./transports/remote.ts")).remoteTransport(merged, env.all);
}

async function targetsOf(flags: ConnectionFlags, variables: ConnectionFlags, env: Environment): Promise<Destination> {
  const transport = await transportOf(flags, variables, env);
  const targetOf = async (own: Keywords): Promise<Target> => {
    const [keywords, libpqVariables] = await withLibpqDefaults(own, env);
    return serverTarget(transport, settingsOf(keywords, env.libpq, transport.defaultHost), libpqVariables);
  };
  const target = await targetOf(await ownKeywords(flags, variables, env));
  const ownRead = given(flags).some((name) => [...CHOOSING, ...ALTERNATIVES.readDsn].includes(name));
  const readDsn = await secretOf(ownRead ? flags : variables, "readDsn", env.all);
  return {
    target,
    readTarget: readDsn ? await targetOf(await ownKeywords({ dsn_secret: readDsn }, {}, env)) : undefined,
  };
}

async function profileDestination(name: string, flags: ConnectionFlags, env: NodeJS.ProcessEnv): Promise<Destination> {
  const [stray] = given(without(flags, ["profile", ...ALTERNATIVES.password]));
  if (stray) {
    const hint = "A profile's limits and credentials belong to its own database. Add another profile instead.";
    throw badSetting(`${spelling(stray)} can't be combined with the profile "${name}"`, hint);
  }
  const { readProfile, sealedEnvironment } = await import("./profiles.ts");
  const { connection, ...rules } = await readProfile(name, env);
  checkValues(connection);
  const { password_secret, password_secret_env } = flagsOfEnvironment(env);
  const own = patched(connection, without(flags, ["profile"]));
  const sealed = { all: env, libpq: sealedEnvironment(env) };
  const targets = await targetsOf(own, { password_secret, password_secret_env }, sealed);
  return { ...targets, ...rules, profile: name };
}

export interface SessionFlags extends ConnectionFlags {
  /** The profile under which a pipe was started. It binds each of that pipe's sessions. */
  readonly startedUnder?: string;
}

/** Two profiles may name one database in ways that we can't match up, so the first one's rules bind every other. */
async function boundBy(first: string, destination: Destination, env: NodeJS.ProcessEnv): Promise<Destination> {
  const { ceiling, policy } = await (await import("./profiles.ts")).readProfile(first, env);
  return ceiling === "read" || policy ? { ...destination, ceiling: "read" } : destination;
}

/** Applies flags, then the profile, then AFPSQL_*, then PG*. It opens no connection. */
export async function resolveDestination(
  { startedUnder, ...flags }: SessionFlags,
  env: NodeJS.ProcessEnv,
): Promise<Destination> {
  checkValues(flags);
  const variables = flagsOfEnvironment(env);
  const chooser = given(flags).length > 0 ? flags : variables;
  if (chooser.demo) {
    const [rival] = given(without(chooser, ["demo"]));
    const label = chooser === flags ? spelling : variableOf;
    if (rival) throw badSetting(`${label("demo")} can't be combined with ${label(rival)}`, "Keep one of them.");
    return { target: (await import("./demo/target.ts")).demoTarget(env) };
  }
  const profile = flags.profile ?? startedUnder ?? variables.profile;
  if (profile === undefined) return targetsOf(flags, variables, { all: env, libpq: env });
  const destination = await profileDestination(profile, flags, env);
  return startedUnder && startedUnder !== profile ? boundBy(startedUnder, destination, env) : destination;
}
