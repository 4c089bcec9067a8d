// The connection strings of .NET's driver: `Host=db;Database=shop;Ssl Mode=Require`.
import { badSetting } from "../failures.ts";
import type { Pair } from "../libpq/keywords.ts";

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

const WITHOUT_EFFECT = `pooling minpoolsize minimumpoolsize maxpoolsize maximumpoolsize connectionlifetime
  connectionidlelifetime connectionpruninginterval noresetonclose maxautoprepare autoprepareminusages multiplexing
  keepalive tcpkeepalivetime tcpkeepaliveinterval cancellationtimeout internalcommandtimeout readbuffersize
  writebuffersize socketreceivebuffersize socketsendbuffersize includeerrordetail logparameters persistsecurityinfo
  trustservercertificate enlist clientencoding loadtablecomposites arraynullabilitymode`.split(/\s+/);

/** A host may have a port of its own, as in `a:5433,b`. The others take `Port`. */
function withHostPorts(pairs: Pair[]): Pair[] {
  const { host = "", port = "" } = Object.fromEntries(pairs);
  const servers = host
    .split(",")
    .map((server) => /^(?:\[(.+)\]|([^/:]+)):(\d+)$/.exec(server.trim()) ?? [server.trim()]);
  if (servers.every((server) => server.length === 1)) return pairs;
  return [
    ...pairs,
    ["host", servers.map(([whole, address, name]) => address ?? name ?? whole).join(",")],
    ["port", servers.map((server) => server[3] ?? port).join(",")],
  ];
}

export function npgsqlPairs(text: string): Pair[] {
  const pair = /([^=;]+)=\s*(?:"((?:[^"]|"")*)"\s*|'((?:[^']|'')*)'\s*|([^;]*))(?:;[;\s]*|$)/y;
  const pairs: Pair[] = [];
  while (pair.lastIndex < text.length) {
    const [, spelt, double, single, bare = ""] = pair.exec(text) ?? [];
    if (!spelt) throw badSetting("invalid connection string: a part between semicolons has no =");
    const name = spelt.replaceAll(" ", "").toLowerCase();
    const value = double?.replaceAll('""', '"') ?? single?.replaceAll("''", "'") ?? bare.trim();
    if (WITHOUT_EFFECT.includes(name)) continue;
    if (name === "sslmode") pairs.push([name, value.toLowerCase().replace(/^verify/, "verify-")]);
    else if (name === "channelbinding") pairs.push(["channel_binding", value.toLowerCase()]);
    else pairs.push([Object.hasOwn(NAMES, name) ? (NAMES[name] as string) : spelt.replaceAll(" ", ""), value]);
  }
  return withHostPorts(pairs);
}
