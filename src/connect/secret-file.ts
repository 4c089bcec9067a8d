import { existsSync, realpathSync } from "node:fs";
import { extname, isAbsolute } from "node:path";
import { Failure } from "../protocol/errors.ts";
import { readTextFile } from "../protocol/text.ts";
import { type DocumentFormat, parseDocument } from "./documents.ts";
import { parseDotenv } from "./dotenv.ts";
import { badSetting } from "./failures.ts";
import { findHome } from "./files.ts";
import { profilesPath } from "./profiles-path.ts";

const FORMATS: Readonly<Record<string, DocumentFormat>> = {
  ".json": "JSON",
  ".yaml": "YAML",
  ".yml": "YAML",
  ".toml": "TOML",
};

/** Every value that a dotted key can mean, since a key may itself hold dots. */
function valuesAt(node: unknown, key: string, fold: (text: string) => string): unknown[] {
  if (typeof node !== "object" || node === null) return [];
  return Object.entries(node).flatMap(([name, value]) => {
    if (fold(name) === fold(key)) return [value];
    return fold(key).startsWith(`${fold(name)}.`) ? valuesAt(value, key.slice(name.length + 1), fold) : [];
  });
}

function isProfilesFile(path: string, env: NodeJS.ProcessEnv): boolean {
  if (!findHome(env) && !isAbsolute(env.XDG_CONFIG_HOME ?? "")) return false;
  const paths = [path, profilesPath(env)];
  return paths.every(existsSync) && new Set(paths.map((each) => realpathSync(each))).size === 1;
}

/** The connection string that `FILE#KEY` names. */
export async function readSecretFile(reference: string, env: NodeJS.ProcessEnv): Promise<string> {
  const [, path, key] = /^(.+)#([^#]+)$/s.exec(reference) ?? [];
  if (!path || !key || /:\/\/|password\s*=/.test(reference)) {
    throw badSetting("--dsn-secret-file takes FILE#KEY", "For example .env#DATABASE_URL or config.yaml#database.url.");
  }
  if (isProfilesFile(path, env)) throw badSetting("a profile's connection can be used only with --profile");
  const text = await readTextFile(path);
  const format = FORMATS[extname(path).toLowerCase()];
  const document = format ? await parseDocument(text, format, path) : parseDotenv(text, path, env);
  const exact = valuesAt(document, key, (name) => name);
  const [value, ...others] = exact.length > 0 ? exact : valuesAt(document, key, (name) => name.toLowerCase());
  if (value === undefined) {
    const hint = `The file was read as ${format ?? "dotenv, since it does not end in .json, .yaml, .yml or .toml"}. Dots separate nested keys.`;
    throw badSetting(`${path} has no key ${key}`, hint);
  }
  if (others.length > 0) throw badSetting(`${key} fits several keys in ${path}`, "Write it exactly, or rename one.");
  if (value instanceof Failure) throw value;
  if (typeof value === "string" && value.trim()) return value;
  throw badSetting(`${key} in ${path} is empty or is not a string`, "Name the key that holds the connection string.");
}
