// Runs a bundle from V8's code cache, which Node 20 has no built-in way to keep.
const fs = require("node:fs");
const path = require("node:path");
const { Script } = require("node:vm");

/** The first of these words among the arguments picks the bundle, and a cache that holds just what such work runs. */
const { bundles: WORDS, extras: EXTRAS } = JSON.parse(
  fs.readFileSync(path.join(__dirname, "..", "dist", "words.json"), "utf8"),
);

/** With one, two installations would evict each other's at every start. */
const BUILDS_CACHED = 3;

module.exports = function launch(readOnly) {
  const args = process.argv.slice(2);
  const words = args.map((arg) => arg.replace("--mode=", "").replace(/^(--[\w-]+)=.*/s, "$1"));
  if (process.env.AFPSQL_SERVER) words.push("--server");
  const work =
    Object.values(WORDS)
      .flat()
      .find((word) => words.includes(word)) ?? "other";
  const isClient = work === "--server" && goesToServer(args, words);
  const name = isClient ? "client" : (Object.keys(WORDS).find((key) => WORDS[key].includes(work)) ?? "cli");
  const hasExtras =
    EXTRAS.flags.some((flag) => words.includes(flag)) || EXTRAS.variables.some((each) => process.env[each]);
  const suffix = hasExtras ? "+extras" : "";
  const bundle = path.join(__dirname, "..", "dist", `${name}${name === "query" ? suffix : ""}.cjs`);
  const cache = cacheOf(bundle, `${isClient ? name : work}${suffix}`);
  const cached = ignoringErrors(cache.read);
  // The build leaves nothing but ASCII in it.
  const source = fs.readFileSync(bundle, "latin1");
  const script = new Script(source, { filename: bundle, cachedData: cached?.bytes });
  const loaded = { exports: {} };
  const isDue = script.cachedDataRejected !== false || cached.isOld;
  const saves = isDue && ignoringErrors(cache.isWritable);
  // V8 rejects a cache that was made under other flags, so a run that writes one changes none.
  const beforeParser = saves ? () => {} : spareParser;
  script.runInThisContext()(loaded, require, bundle, path.dirname(bundle), beforeParser);

  if (saves) soonOrAtExit(() => ignoringErrors(() => cache.write(script.createCachedData())));
  // Nothing is left to do by then, and Node would go on to take its heap apart.
  process.once("beforeExit", () => process.exit());
  return loaded.exports.main(args, readOnly);
};

/** In doubt it says no, since the `cli` bundle can reach a server too. */
function goesToServer(args, words) {
  if (words.some((word) => /^(psql|skill|--demo|--(dsn|conninfo)-secret.*)$/.test(word))) return false;
  const namesServer = (arg, at) => /^--server=https?:/.test(arg === "--server" ? `${arg}=${args[at + 1]}` : arg);
  return Boolean(process.env.AFPSQL_SERVER) || args.some(namesServer);
}

/**
 * V8 would start optimising the parser's WebAssembly at once, which takes 0.3 s, and a short session would wait for that
 * to exit. With this budget, it first lets the parser run for about as long.
 */
function spareParser() {
  require("node:v8").setFlagsFromString("--wasm-tiering-budget=1000000000");
}

/** A server may never exit by itself, and by then V8 would have dropped the code that started it. */
function soonOrAtExit(action) {
  const atExit = (status) => status === 0 && action();
  process.once("exit", atExit);
  setTimeout(() => {
    process.off("exit", atExit);
    action();
  }, 5000).unref();
}

function cacheOf(bundle, work) {
  const { XDG_CACHE_HOME, HOME, LOCALAPPDATA } = process.env;
  const folder = () => path.join(XDG_CACHE_HOME || (HOME ? path.join(HOME, ".cache") : LOCALAPPDATA), "afpsql", "code");
  const family = `${process.version}-${process.arch}-${work}@`;
  // V8 checks only the length of the source, so the name must tell one build from another.
  const { ino, ctimeMs } = fs.statSync(bundle);
  const file = () => path.join(folder(), `${family}${ino}-${ctimeMs}`);
  return {
    read() {
      const descriptor = fs.openSync(file(), "r");
      const { uid, mtimeMs } = fs.fstatSync(descriptor);
      // The cache is code, and under sudo HOME may still be another user's. Windows has no uids.
      const bytes = !process.getuid || uid === process.getuid() ? fs.readFileSync(descriptor) : undefined;
      fs.closeSync(descriptor);
      // It holds only what earlier runs ran, so a later one adds its own code now and then, ever more rarely.
      return { bytes, isOld: Date.now() - mtimeMs > 4 * Math.abs(mtimeMs - ctimeMs) };
    },
    isWritable() {
      fs.mkdirSync(folder(), { recursive: true, mode: 0o700 });
      fs.accessSync(folder(), fs.constants.W_OK);
      return true;
    },
    write(bytes) {
      const draft = `${file()}.${process.pid}`;
      fs.writeFileSync(draft, bytes, { mode: 0o600, flag: "wx", flush: true });
      fs.renameSync(draft, file());
      const builds = fs
        .readdirSync(folder())
        .flatMap((name) => (name.startsWith(family) ? path.join(folder(), name) : []))
        .sort((one, other) => fs.statSync(other).mtimeMs - fs.statSync(one).mtimeMs);
      for (const oldest of builds.slice(BUILDS_CACHED)) fs.rmSync(oldest);
    },
  };
}

/** Without a cache we are only slower. */
function ignoringErrors(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}
