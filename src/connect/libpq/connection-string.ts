// libpq's two forms of connection string, and what other drivers make of them. No error here quotes anything that
// could be part of a password.
import type { Failure } from "../../protocol/errors.ts";
import { badSetting } from "../failures.ts";
import { isKeyword, type Keywords, type Pair } from "./keywords.ts";

const ENCODE_HINT =
  "Percent-encode special characters in the user, password and database: @ is %40, / is %2F, % is %25.";
const FORMS_HINT =
  "Write postgresql://user:password@host:5432/database, or host=… dbname=… with 'quotes' around spaces.";

function malformed(problem: string, hint: string): Failure {
  return badSetting(`invalid connection string: ${problem}`, hint);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw malformed("a % is not followed by the hexadecimal digits of UTF-8 text", ENCODE_HINT);
  }
}

function hostPairs(list: string): Pair[] {
  const servers = list.split(",").map((server) => {
    const match = /^(?:\[([^\]]+)\]|([^[:][^:]*)?)(?::(.*))?$/s.exec(server);
    if (!match) throw malformed("an IPv6 address is not written as [address] or [address]:port", FORMS_HINT);
    return { host: match[1] ?? match[2] ?? "", port: match[3] ?? "" };
  });
  return (["host", "port"] as const).map((name) => [name, servers.map((server) => server[name]).join(",")]);
}

/** libpq can't use `options` that are written as other drivers take them, with a raw = or with + for a space. */
function escapedOptions(parameter: string): string {
  const [, options] = /^options=((?:-|endpoint=|project=).*)$/s.exec(parameter) ?? [];
  if (!options) return parameter;
  return `options=${(options.startsWith("-c+") ? options.replaceAll("+", "%20") : options).replaceAll("=", "%3D")}`;
}

/** A query as web forms write it: + is a space, and a value may hold = or be left out. */
function formPairs(query: string): Pair[] {
  const parameters = query.replaceAll("+", " ").split("&").filter(Boolean);
  return parameters.map((parameter) => {
    const [name = "", ...value] = parameter.split("=");
    return [decode(name), decode(value.join("="))];
  });
}

function queryPairs(query: string): Pair[] {
  if (!query) return [];
  return query
    .replace(/&$/, "")
    .split("&")
    .map((parameter) => {
      const [name = "", value, extra] = escapedOptions(parameter)
        .split("=")
        .map((part) => decode(part.trim()));
      if (value === undefined || extra !== undefined) {
        throw malformed("each URI parameter needs exactly one =", "Inside a value, write = as %3D and & as %26.");
      }
      return name === "ssl" && value === "true" ? ["sslmode", "require"] : [name, value];
    });
}

/** Unlike a web URL, this has no fragment, and its user and password run to the first @ unless a / comes sooner. */
function uriPairs(rest: string, pairsOfQuery: (query: string) => Pair[]): Pair[] {
  const [, credentials = "", hosts = "", path = "", query = ""] =
    /^(?:([^@/]*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s.exec(rest) ?? [];
  // libpq would take the rest of such a password for a host or a database, and send it to DNS or print it.
  if (hosts.includes("@") || (path.includes("@") && `${credentials}${hosts}`.includes(":"))) {
    throw malformed("it has an @ after the one that ends the password, or a / before it", ENCODE_HINT);
  }
  const [user = "", ...password] = credentials.split(":");
  const parts: Pair[] = [["user", user], ["password", password.join(":")], ...hostPairs(hosts), ["dbname", path]];
  const present = parts.filter(([, value]) => value).map(([name, value]): Pair => [name, decode(value)]);
  return [...present, ...pairsOfQuery(query)];
}

function keywordPairs(text: string): Pair[] {
  const pair = /([^=\s]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(?!['\s])((?:[^ \t-\r\\]|\\.?)*))\s*/sy;
  const pairs: Pair[] = [];
  while (pair.lastIndex < text.length) {
    const [, name, quoted, bare = ""] = pair.exec(text) ?? [];
    if (!name) throw malformed("a word has no = after it, or a quote is not closed", FORMS_HINT);
    pairs.push([name, (quoted ?? bare).replace(/\\(.?)/gs, "$1")]);
  }
  return pairs;
}

/** SQLAlchemy lists several servers as `host=a:5432&host=b:5433`. */
function sqlAlchemyPairs(query: string): Pair[] {
  const pairs = formPairs(query).map(([name, value]): Pair => {
    return name === "ssl" && /^true$/i.test(value) ? ["ssl", "require"] : [name, value];
  });
  const hosts = pairs.filter(([name]) => name === "host").map(([, value]) => value);
  const isList = hosts.length > 1 || /^[^/:]+:\d+$/.test(hosts[0] ?? "");
  return isList ? [...pairs, ...hostPairs(hosts.join(",")).filter(([, list]) => /[^,]/.test(list))] : pairs;
}

/** For JDBC, `ssl` alone asks for a verified certificate, unless the factory is the one that verifies none. */
function jdbcPairs(query: string): Pair[] {
  const pairs = formPairs(query);
  const verifies = !pairs.some(([name, value]) => name === "sslfactory" && value.endsWith(".NonValidatingFactory"));
  return pairs.flatMap(([name, value]): Pair[] => {
    if (name === "sslmode") return [[name, verifies ? value.toLowerCase() : value.replace(/^verify-.*/i, "require")]];
    if (name !== "ssl") return [[name, value]];
    return /^false$/i.test(value)
      ? []
      : [[name, /^(true)?$/i.test(value) ? (verifies ? "verify-full" : "require") : value]];
  });
}

/** libpq's own, then those of Django's URLs, Ecto and Go's migration tools. */
const SCHEME = /^(?:postgres(?:ql)?|pg|pgsql|psql|postgis|timescale(?:gis)?|ecto|pgx[45]?)(\+\w+)?:\/\//;
const JDBC = "jdbc:postgresql:";
const NPGSQL = /^(?:host|server|database|user ?(?:id|name))\s*=[^;\s]*\s*;/i;

async function pairsOf(text: string): Promise<Pair[]> {
  const [scheme, driver] = SCHEME.exec(text) ?? [];
  if (scheme) return uriPairs(text.slice(scheme.length), driver ? sqlAlchemyPairs : queryPairs);
  if (text.startsWith(JDBC)) {
    const rest = text.slice(JDBC.length);
    return [["host", "localhost"], ...uriPairs(rest.startsWith("//") ? rest.slice(2) : `/${rest}`, jdbcPairs)];
  }
  if (/^prisma(\+postgres)?:/.test(text)) {
    throw malformed("it is for Prisma's HTTP service", "Use the database's direct postgres:// connection string.");
  }
  if (/^[^=]*:\/\//.test(text)) throw malformed("a URI must begin with postgresql://", FORMS_HINT);
  return NPGSQL.test(text) ? (await import("../drivers/npgsql.ts")).npgsqlPairs(text) : keywordPairs(text);
}

/** A key that follows a password, or comes before an @, may be the rest of a password that was not escaped. */
function unknownKey(name: string, previous: string, text: string): Failure {
  const mayBeSecret = /password|secret/.test(previous) || /^[^=]*:\/\/.*\?.*@/s.test(text) || !/^[\w-]+$/.test(name);
  const key = mayBeSecret ? "one of its keywords" : `"${name}"`;
  return malformed(`${key} is not a libpq keyword, nor one that afpsql knows from another driver`, FORMS_HINT);
}

/** Where libpq's keyword and another driver's key say the same thing, libpq's decides. */
export async function parseConnectionString(source: string): Promise<Keywords> {
  const text = source.trim();
  const own: Keywords = {};
  const translated: Keywords = {};
  let isPrisma = false;
  let previous = "";
  for (const [name, value] of await pairsOf(text)) {
    if (name === "requiressl") own.sslmode = value.startsWith("1") ? "require" : "prefer";
    else if (isKeyword(name)) own[name] = value;
    else {
      const { isPrismaKey, translateKey } = await import("../drivers/keys.ts");
      const meaning = translateKey(name, value);
      if (!meaning) throw unknownKey(name, previous, text);
      Object.assign(translated, meaning);
      isPrisma ||= isPrismaKey(name);
    }
    previous = name;
  }
  return isPrisma ? asPrismaReads(own, translated) : merged(own, translated);
}

function merged(own: Keywords, translated: Keywords): Keywords {
  const keywords = { ...translated, ...own };
  if (!own.sslrootcert && translated.sslrootcert === "system") {
    // A driver that trusts the system's authorities checks the certificate in every mode that has TLS.
    if (keywords.sslmode === "disable") delete keywords.sslrootcert;
    else keywords.sslmode = "verify-full";
  }
  return keywords;
}

/** Prisma's sslcert is the server's authority, and its sslaccept=strict adds verification to any mode that has TLS. */
function asPrismaReads({ ...own }: Keywords, translated: Keywords): Keywords {
  if (own.sslcert && !own.sslkey && !own.sslrootcert) {
    own.sslrootcert = own.sslcert;
    delete own.sslcert;
  }
  if (translated.sslmode === "verify-full" && own.sslmode !== "disable") own.sslmode = "verify-full";
  return merged(own, translated);
}
