// Each interface as `call(code, fields)`, with a pipe's words. It resolves with the terminal frame, and rejects an error.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BINARY, startPipe } from "./measure.ts";

const MODES = ["dry_run", "explain", "rehearse"];
const dashed = (name) => `--${name.replaceAll("_", "-")}`;

function commandLine(connection) {
  return {
    async call(code, { action, proposal, receipt, ...fields }) {
      const words = MODES.includes(code) ? [dashed(code)] : [code, action ?? proposal ?? receipt ?? []].flat();
      const flags = Object.entries(fields).flatMap(([name, value]) => [dashed(name), value]);
      const { stdout } = await promisify(execFile)(process.execPath, [BINARY, ...words, ...flags, ...connection]);
      return JSON.parse(stdout.trimEnd().split("\n").at(-1));
    },
    close() {},
  };
}

function pipe(connection) {
  const { send, end } = startPipe(connection);
  return { call: (code, fields) => send({ code, ...fields }), close: end };
}

async function mcp(dsn) {
  const client = new Client({ name: "bench", version: "1" });
  const args = [BINARY, "mcp", "--dsn-secret", dsn, "--permission", "write"];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: process.env }));
  const toolFor = (code, { permission: _, receipt, ...fields }) => {
    if (code === "undo") return { name: "preview", arguments: { undo: receipt } };
    const isMode = code === "dry_run" || code === "explain";
    return isMode ? { name: "query", arguments: { ...fields, [code]: true } } : { name: code, arguments: fields };
  };
  return {
    async call(code, fields) {
      const { content, isError } = await client.callTool(toolFor(code, fields));
      if (isError) throw new Error(content[0].text);
      return JSON.parse(content[0].text);
    },
    close: () => client.close(),
  };
}

async function library(dsn) {
  const db = await (await import(pathToFileURL(resolve("dist/index.js")).href)).connect(dsn);
  return {
    call(code, { sql, action, proposal, receipt, ...options }) {
      if (code === "advise" || code === "history") return db[code]({ sql, ...options });
      return sql ? db[code](sql, [], options) : db[code](action ?? proposal ?? receipt, options);
    },
    close: () => db.close(),
  };
}

/** A pipe through `--server`, so that no start of a process is counted. */
async function server(dsn) {
  const { token } = JSON.parse(execFileSync(process.execPath, [BINARY, "token", "create", "bench", "--role", "agent"]));
  const args = [BINARY, "serve", "--dsn-secret", dsn, "--permission", "write", "--listen", "127.0.0.1:0"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] });
  const { url } = JSON.parse((await once(child.stdout, "data"))[0]);
  const { send, end } = startPipe(["--server", url], { env: { ...process.env, AFPSQL_TOKEN: token } });
  return {
    call: (code, fields) => send({ code, ...fields }),
    close: () => end().then(() => child.kill() && once(child, "close")),
  };
}

/** They keep their records in the state folder of this process's environment. */
export const openCallers = async (dsn) => ({
  "command line": commandLine(["--dsn-secret", dsn]),
  pipe: pipe(["--dsn-secret", dsn]),
  MCP: await mcp(dsn),
  library: await library(dsn),
  server: await server(dsn),
});
