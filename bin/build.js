// Builds dist/: the command line as bundles, which start far sooner than a tree of modules, and the library.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, sep } from "node:path";
import { build, transform } from "esbuild";

const root = join(import.meta.dirname, "..");
const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));

const folderOf = (name) => dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));

const dependencies = Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies });

/** Most runs never use these, and each takes up to 5 ms to load. Here they load on first use. */
const deferUnused = {
  name: "defer-unused",
  setup(bundler) {
    const defer = ({ path, namespace, resolveDir }) =>
      namespace === "deferred" ? undefined : { path, namespace: "deferred", pluginData: resolveDir };
    bundler.onResolve({ filter: /^(node:(child_process|crypto|fs\/promises|os|timers\/promises|tty)|dns)$/ }, defer);
    bundler.onResolve({ filter: /^\.\/(crypto\/)?utils$/ }, (found) =>
      found.importer.endsWith(found.path === "./utils" ? "sasl.js" : "client.js") ? defer(found) : undefined,
    );
    // An import copies a module's own properties and keeps its prototype, so that is where the proxy goes.
    bundler.onLoad({ filter: /./, namespace: "deferred" }, ({ path, pluginData: resolveDir }) => ({
      contents: `let loaded;
        const get = (_, name) => (name === "__esModule" ? false : (loaded ??= require(${JSON.stringify(path)}))[name]);
        module.exports = Object.create(new Proxy({}, { get }));`,
      resolveDir,
    }));
  },
};

/** Even unused, each function in a bundle costs time at start-up. This drops all that a plain query can't reach. */
const plainQueriesOnly = {
  name: "plain-queries-only",
  setup(bundler) {
    const loadsCommand = /\/(features\/(?!query\/)[\w-]+|core)\/[\w-]*commands\.ts$/;
    const isUnused = /\/(psql\/run|remote\/remote|remote-session|(pipe|mcp|web)\/serve|terminal|store\/folder)\.ts$/;
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer, path }) => {
      // A format for people loads every command's view.
      const isExecutor = loadsCommand.test(importer.replaceAll(sep, "/")) && !/[/-]view\.ts$/.test(path);
      const isUnreached = isExecutor || isUnused.test(path);
      return kind === "dynamic-import" && isUnreached ? { external: true } : undefined;
    });
  },
};

/** What only a profile, privacy rules or the demo can reach. See EXTRAS in launch-words.ts. */
const withoutExtras = {
  name: "without-extras",
  setup: (bundler) =>
    bundler.onResolve(
      { filter: /\/(profiles|privacy\/(privacy|writes)|binding\/checks|demo\/target)\.ts$/ },
      ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined),
    ),
};

/** A plain query uses `pg` only to log in: no pool, no connection string of its parsing, and none of its value parsers. */
const loginOnly = {
  name: "login-only",
  setup(bundler) {
    const standIns = {
      pg: 'export { default as Client } from "pg/lib/client.js"; export { DatabaseError } from "pg-protocol";',
      "pg-types": "exports.getTypeParser = () => String;",
      "pg-connection-string": "",
      pgpass: "",
    };
    bundler.onResolve({ filter: /^pg/ }, ({ path }) =>
      path in standIns ? { path, namespace: "stand-in" } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: "stand-in" }, ({ path }) => ({
      contents: standIns[path],
      resolveDir: root,
    }));
  },
};

/** Through `--server`, commands run elsewhere: this drops every executor, and all that connects to a database. */
const clientOnly = {
  name: "client-only",
  setup(bundler) {
    const connects = /^pg-protocol$|\/(connect\/destination|db\/session)\.ts$/;
    bundler.onResolve({ filter: connects }, ({ path }) => ({ path, namespace: "absent" }));
    bundler.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "module.exports = {};" }));
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer, path }) => {
      const isExecutor = /(commands|session-queue|access)\.ts$/.test(importer) && !/[/-]view\.ts$/.test(path);
      const isUnreached = isExecutor || /\/(psql\/run|serve|store\/folder)\.ts$/.test(path);
      return kind === "dynamic-import" && isUnreached ? { external: true } : undefined;
    });
  },
};

/** Our messages are in English, and zod's other languages are a tenth of a bundle. */
const englishOnly = {
  name: "english-only",
  setup: (bundler) => bundler.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "" })),
};

const withoutMcp = {
  name: "without-mcp",
  setup: (bundler) => bundler.onResolve({ filter: /\/mcp\/serve\.ts$/ }, () => ({ external: true })),
};

const withoutServer = {
  name: "without-server",
  setup: (bundler) => bundler.onResolve({ filter: /\/web\/serve\.ts$/ }, () => ({ external: true })),
};

const withoutExecutors = {
  name: "without-executors",
  setup: (bundler) =>
    bundler.onResolve({ filter: /./ }, ({ kind }) => (kind === "dynamic-import" ? { external: true } : undefined)),
};

/** The parser's JavaScript starts sooner from the code cache. The launcher is told before it compiles its WebAssembly. */
const announcedParser = {
  name: "announced-parser",
  setup(bundler) {
    bundler.onResolve({ filter: /^libpg-query$/ }, ({ path }) => ({ path, namespace: "announced" }));
    bundler.onLoad({ filter: /./, namespace: "announced" }, () => ({
      contents: 'beforeParser(); module.exports = require("./wasm/index.cjs");',
      resolveDir: folderOf("libpg-query"),
    }));
  },
};

/** Runs a module of the source now. */
async function exportsOf(path) {
  const { outputFiles } = await build({
    ...shared,
    entryPoints: [path],
    format: "esm",
    plugins: [withoutExecutors],
    write: false,
  });
  return import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
}

/** The gate's version holds a hash of all its SQL, which each gate command and each MCP server would compute again. */
const knownGateVersion = {
  name: "known-gate-version",
  setup: (bundler) =>
    bundler.onLoad({ filter: /gate.version\.ts$/ }, async ({ path }) => ({
      contents: JSON.stringify(await exportsOf(path)),
      loader: "json",
    })),
};

/** The MCP SDK builds a schema for every message of the protocol, and a JSON Schema validator that only `elicitInput` uses. */
const leanSdk = {
  name: "lean-sdk",
  setup(bundler) {
    bundler.onLoad({ filter: /modelcontextprotocol.server.dist.shimsNode\.mjs$/ }, () => ({
      contents: 'export class DefaultJsonSchemaValidator {}; export { default as process } from "node:process";',
    }));
    // Marked as free of side effects, those that nothing uses are dropped.
    const declaration = /^(const \w+Schema = )(.*|.*\n[\s\S]*?^\S.*);$/gm;
    bundler.onLoad({ filter: /modelcontextprotocol.core.dist.schemas-[\w-]+\.mjs$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replace(declaration, "$1/* @__PURE__ */ (() => $2)();"),
    }));
  },
};

/** bin/launch.cjs chooses among these. Packages not listed stay outside, and load when a feature asks for them. */
const PLAIN = ["pg", "pg-protocol", "pg-query-stream", "libpg-query", "commander", "lossless-json", "string-width"];
/** Profiles and stored records are checked by zod, which would take 50 ms to load from its own files. */
const USUAL = [...PLAIN, "zod", "smol-toml"];
const ESM_ONLY = ["hono", "@hono/node-server", "jose", "openid-client"];
const BUNDLES = {
  query: { bundled: PLAIN, plugins: [loginOnly, plainQueriesOnly, withoutExtras] },
  "query+extras": { bundled: USUAL, plugins: [loginOnly, plainQueriesOnly] },
  client: { bundled: PLAIN, plugins: [clientOnly] },
  cli: { bundled: USUAL, plugins: [withoutMcp, withoutServer] },
  pipe: { bundled: USUAL, plugins: [withoutMcp, withoutServer] },
  mcp: {
    bundled: [...USUAL, "@modelcontextprotocol/server"],
    plugins: [withoutServer],
  },
  serve: {
    bundled: [...USUAL, "@modelcontextprotocol/server", ...ESM_ONLY],
    plugins: [],
  },
};

const shared = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  target: "node20",
  // For `{ ...a, b }`, Node 20 makes a new hidden class each time, which only a full collection frees.
  supported: { "object-rest-spread": false },
  outdir: "dist",
  loader: { ".sql": "text", ".css": "text", ".client.js": "text" },
  define: { AFPSQL_VERSION: JSON.stringify(manifest.version) },
  logLevel: "warning",
};

/** esbuild's stand-ins for a spread define each property, which is a tenth of a quick query. Only a getter or `__proto__` needs that. */
const withQuickSpread = (code) =>
  code.replace(
    /^var __spreadValues = [\s\S]*?^var __spreadProps = .*/m,
    `var __spreadValues = (a, b) => (b && Object.hasOwn(b, "__proto__") ? { ...a, ...b } : Object.assign(a, b));
    var __spreadProps = (a, b) =>
      Object.keys(b).some((key) => b.__lookupGetter__(key)) ? __defProps(a, __getOwnPropDescs(b)) : __spreadValues(a, b);`,
  );

rmSync(join(root, "dist"), { recursive: true, force: true });
mkdirSync(join(root, "dist"));

for (const [name, { bundled, plugins }] of Object.entries(BUNDLES)) {
  const { outputFiles } = await build({
    ...shared,
    write: false,
    entryPoints: { [name]: "src/frontends/cli/main.ts" },
    format: "cjs",
    external: ["pg-native", "pg-cloudflare", ...dependencies.filter((dependency) => !bundled.includes(dependency))],
    plugins: [deferUnused, announcedParser, englishOnly, knownGateVersion, leanSdk, ...plugins],
    // The launcher compiles the bundle as a vm.Script, in which import() is not available.
    supported: { ...shared.supported, "dynamic-import": false },
    define: {
      ...shared.define,
      "import.meta.dirname": "__dirname",
      "import.meta.filename": "__filename",
      // Without a navigator, as on Node 20, `pg` loads all of fetch to find out whether it runs on Cloudflare.
      navigator: '{"userAgent":"Node.js"}',
    },
  });
  const { code } = await transform(withQuickSpread(outputFiles[0].text), {
    format: "cjs",
    target: shared.target,
    minify: true,
    // The launcher calls this function. Wrapping the text there would copy it at every start.
    banner: "(function (module, require, __filename, __dirname, beforeParser) {",
    footer: "})",
  });
  // esbuild leaves regular expressions unescaped, and one wide character would double the text in memory.
  const file = join(root, "dist", `${name}.cjs`);
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(file, code.replace(/[\x80-\uffff]/g, escaped));
}

copyFileSync(join(folderOf("libpg-query"), "wasm/libpg-query.wasm"), join(root, "dist/libpg-query.wasm"));

const library = await build({
  ...shared,
  write: false,
  entryPoints: {
    index: "src/index.ts",
    "demo-worker": "src/connect/demo/worker.ts",
    keeper: "src/features/keep-open/keeper/main.ts",
  },
  format: "esm",
  splitting: true,
  packages: "external",
});
for (const { path, text } of library.outputFiles) writeFileSync(path, withQuickSpread(text));

const { LAUNCH_WORDS } = await exportsOf("src/frontends/cli/launch-words.ts");
writeFileSync(join(root, "dist/words.json"), JSON.stringify(LAUNCH_WORDS));

const declarationsOnly = ["--noEmit", "false", "--noCheck", "--declaration", "--emitDeclarationOnly"];
// Through Node, since on Windows npm's link to it is a batch file.
const tsc = join(folderOf("typescript"), "bin", "tsc");
execFileSync(process.execPath, [tsc, ...declarationsOnly, "--outDir", "dist/types"], {
  cwd: root,
  stdio: "inherit",
});

// Only the declarations that the library's entry reaches are kept.
const types = join(root, "dist/types");
const reached = new Set([join(types, "index.d.ts")]);
for (const file of reached) {
  for (const [, path] of readFileSync(file, "utf8").matchAll(/"(\.[^"]+)\.ts"/g))
    reached.add(join(file, "..", `${path}.d.ts`));
}
for (const file of readdirSync(types, { recursive: true }).map((name) => join(types, name))) {
  if (![...reached].some((kept) => kept.startsWith(file))) rmSync(file, { recursive: true, force: true });
}
