import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { type ConnectionFlags, given } from "../../protocol/connection-flags.ts";
import { findHome } from "../files.ts";
import { without } from "../layers.ts";
import type { ConnectionSettings } from "../libpq/settings.ts";
import type { Recipe } from "./messages.ts";

/** A shell changes these from one command to the next, and our own have been read by now. */
const PASSING = /^(_|SHLVL|OLDPWD|PWD|COLUMNS|LINES|AFPSQL_KEEP_OPEN)$/;

/** Node reads these once, as it starts. */
const NODE_TRUST = /^(NODE_(EXTRA_CA_CERTS|OPTIONS|USE_SYSTEM_CA)|OPENSSL_\w+|SSL_CERT_(FILE|DIR))$/;

const filtered = (env: NodeJS.ProcessEnv, keeps: (name: string) => boolean): NodeJS.ProcessEnv =>
  Object.fromEntries(
    Object.entries(env)
      .filter(([name]) => keeps(name))
      .sort(([one], [other]) => (one < other ? -1 : 1)),
  );

/** Changes with the file's content and mode. */
export function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats ? `${stats.dev}-${stats.ino}-${stats.ctimeMs}` : "";
}

/** What a keeper's process must have in common with ours. */
export interface KeeperIdentity {
  readonly program: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  readonly cwd: string;
}

export function recipeFor(
  settings: ConnectionSettings,
  flags: ConnectionFlags,
  env: NodeJS.ProcessEnv,
  rules: Recipe["rules"],
): readonly [Recipe, Omit<KeeperIdentity, "program">] {
  const { passfile, passwordCommand, tls } = settings;
  const lasting = filtered(env, (name) => !PASSING.test(name));
  const others = given(flags).filter((name) => !name.startsWith("ssh"));
  const ssh = flags.ssh ? { flags: without(flags, others), env: lasting } : undefined;
  const keyFiles = (flags.ssh_options ?? []).flatMap((option) => /^\w+File[= ]\s*(.+)/i.exec(option)?.[1] ?? []);
  const sshFiles = ssh ? [join(findHome(env) ?? "/", ".ssh/config"), "/etc/ssh/ssh_config", ...keyFiles] : [];
  const { rootCert, crl, crlFolder, cert, key, identity } = tls;
  const paths = [passfile, rootCert, crl, crlFolder, cert, key, identity, ...sshFiles].flatMap((path) => path || []);
  const recipe = {
    settings: { ...settings, passwordCommand: passwordCommand && { ...passwordCommand, env: lasting } },
    ssh,
    files: paths.map(stampOf),
    rules,
  };
  const isRelative = paths.some((path) => path !== "system" && resolve(path) !== path);
  const cwd = isRelative || (passwordCommand && !passwordCommand.folder) ? process.cwd() : "/";
  return [recipe, { env: filtered(env, (name) => NODE_TRUST.test(name)), cwd }];
}
