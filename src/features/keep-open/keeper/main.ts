// The background process of --keep-open. Its argument is its socket's path, and its input is its identity.
import { once } from "node:events";
import { linkSync, rmSync, statSync } from "node:fs";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { Keeper } from "./keeper.ts";

/** How long the command that started us has to call. */
const FIRST_CALL_MS = 5000;

const path = process.argv[2] as string;
/** Listening under a name of our own first means that `path` never leads to a socket that isn't ready. */
const ownPath = `${path}.${process.pid}`;
const inodeOf = (file: string): number | undefined => statSync(file, { throwIfNoEntry: false })?.ino;

function retire(): void {
  if (!server.listening) return;
  if (inodeOf(path) === inodeOf(ownPath)) rmSync(path, { force: true });
  server.close();
}

/** Takes the path, unless a keeper that was started at the same time has it. */
async function claim(): Promise<boolean> {
  const probe = connect(path);
  const refusal = await once(probe, "connect").then(
    () => undefined,
    (error) => error.code,
  );
  probe.destroy();
  if (!refusal) return false;
  if (refusal === "ECONNREFUSED") rmSync(path, { force: true });
  linkSync(ownPath, path);
  return true;
}

process.title = "afpsql keep-open";
process.umask(0o077);
const keeper = new Keeper(await text(process.stdin), retire);
const server = createServer((socket) => void keeper.serve(socket));
rmSync(ownPath, { force: true });
await once(server.listen(ownPath), "listening");
if (await claim().catch(() => false)) setTimeout(keeper.retireIfIdle, FIRST_CALL_MS).unref();
else server.close();
process.stdout.on("error", () => {}).write("\n");
process.once("SIGTERM", () => {
  keeper.stop();
  keeper.retireIfIdle();
});
