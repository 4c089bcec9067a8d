// The connection strings of .NET's driver: `Host=db;Database=shop;Ssl Mode=Require`.
import { badSetting } from "../failures.ts";
import type { Pair } from "../libpq/connection-string.ts";

/** Each name, in lower case and without its spaces, and the key that means the same. */
const NAMES: Readonly<Record<string, string>> = {
  host: "host",
  server: "host",
  port: "port",
  database: "dbname",
  db: "dbname",
  username: "user",
  userid: "user",
  uid: "user",
  password: "password",
  pwd: "password",
  passfile: "passfile",
  options: "options",
  searchpath: "search_path",
  timezone: "timezone",
  applicationname: "application_name",
  timeout: "connect_timeout",
  commandtimeout: "socket_timeout",
  sslmode: "sslmode",
  rootcertificate: "sslrootcert",
  sslcertificate: "sslcert",
  sslkey: "sslkey",
  sslpassword: "sslpassword",
  channelbinding: "channel_binding",
  targetsessionattributes: "target_session_attrs",
};

const WITHOUT_EFFECT =
  /^(pooling|(min|max)(imum)?poolsize|connection(idle)?lifetime|noresetonclose|maxautoprepare|multiplexing|keepalive|includeerrordetail|persistsecurityinfo|trustservercertificate)$/;

export function npgsqlPairs(text: string): Pair[] {
  const pair = /([^=;]+)=\s*(?:"((?:[^"]|"")*)"\s*|'((?:[^']|'')*)'\s*|([^;]*))(?:;[;\s]*|$)/y;
  const pairs: Pair[] = [];
  while (pair.lastIndex < text.length) {
    const [, spelt, double, single, bare = ""] = pair.exec(text) ?? [];
    if (!spelt) throw badSetting("invalid connection string: a part between semicolons has no =");
    const name = spelt.replaceAll(" ", "").toLowerCase();
    const value = double?.replaceAll('""', '"') ?? single?.replaceAll("''", "'") ?? bare.trim();
    if (WITHOUT_EFFECT.test(name)) continue;
    if (name === "sslmode") pairs.push([name, value.toLowerCase().replace(/^verify/, "verify-")]);
    else if (name === "channelbinding") pairs.push(["channel_binding", value.toLowerCase()]);
    else pairs.push([Object.hasOwn(NAMES, name) ? (NAMES[name] as string) : spelt.replaceAll(" ", ""), value]);
  }
  return pairs;
}
