import { existsSync } from "node:fs";
import { join } from "node:path";
import { readTextFile } from "../../protocol/text.ts";
import { badSetting } from "../failures.ts";
import { IS_WINDOWS, libpqFile } from "../files.ts";
import { isKeyword, type Keywords } from "./keywords.ts";

/** libpq has one of these compiled in: Debian's, Red Hat's, or that of PostgreSQL's own build. */
const SYSTEM_FOLDERS = IS_WINDOWS
  ? []
  : ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc", "/usr/local/pgsql/etc"];

async function sectionOf(path: string, service: string): Promise<Keywords | undefined> {
  const lines = (await readTextFile(path)).split(/\r\n?|\n/).map((line) => line.trim());
  const header = lines.findIndex((line) => line.startsWith(`[${service}]`));
  if (header < 0) return undefined;
  const keywords: Keywords = {};
  for (const [index, line] of lines.entries()) {
    if (index <= header || !line || line.startsWith("#")) continue;
    if (line.startsWith("[")) break;
    const [, word = "", value] = /^(\w+)\s*=\s*(.*)$/s.exec(line) ?? [];
    const name = word.toLowerCase();
    if (!isKeyword(name) || name === "service") {
      const hint = "Each line is keyword=value, with one of libpq's keywords other than service.";
      throw badSetting(`syntax error in the service file ${path}, line ${index + 1}`, hint);
    }
    keywords[name] ??= value;
  }
  return keywords;
}

/** The settings of a service, from the user's file or else the system's. */
export async function serviceKeywords(service: string, env: NodeJS.ProcessEnv): Promise<Keywords> {
  const system = (env.PGSYSCONFDIR ? [env.PGSYSCONFDIR] : SYSTEM_FOLDERS).map((dir) => join(dir, "pg_service.conf"));
  const own = env.PGSERVICEFILE || libpqFile(env, ".pg_service.conf", ".pg_service.conf");
  for (const path of [own, ...system]) {
    const keywords = (path === env.PGSERVICEFILE || existsSync(path)) && (await sectionOf(path, service));
    if (keywords) return keywords;
  }
  throw badSetting(
    `definition of service "${service}" not found`,
    `Add a [${service}] section to ${own || "PGSERVICEFILE"}.`,
  );
}
