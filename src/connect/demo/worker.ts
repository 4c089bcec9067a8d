// The thread that runs PGlite, so that the main one stays free to read requests and signals.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { type MessagePort, parentPort } from "node:worker_threads";
import { PGlite } from "@electric-sql/pglite";
import { serialize } from "pg-protocol";
import { CANCEL_ASKED, TICK, UNREAD_BYTES, type WorkerCall, type WorkerCalls, type WorkerReply } from "./messages.ts";
import SESSION_STATE from "./session-state.sql?raw";
import SHOP from "./shop.sql?raw";
import { Signals } from "./signals.ts";

/** The status with which PGlite unwinds after an ERROR. */
const ORDINARY_ERROR = 100;
const MAX_UNREAD_BYTES = 1024 * 1024;
/** PostgreSQL's larger defaults take longer to set up, at every start. */
const SMALL_SERVER = ["--no-sync", "--wal-segsize=1", "--set=shared_buffers=16MB", "--set=timezone=UTC"];

// The role comes last, since it may lack the right to restore the others.
const SETTINGS = `
  select name, pg_catalog.current_setting(name, true) from (
    select name, 0 from pg_catalog.pg_settings where source = 'session' and name not like 'transaction\\_%'
    union all select pg_catalog.unnest($1::text[]), 1
    union all values ('session_authorization', 2), ('role', 3)
  ) as names (name, place)
  where place = 0 or pg_catalog.current_setting(name, true) <> '' order by place`;

const port = parentPort as MessagePort;
const answer = (message: WorkerReply): void => port.postMessage(message);
const signals = new Signals();
let database: PGlite;
let running: Int32Array | undefined;

/** A mark stands beside the folder until the shop is whole, so half of one, left by a killed run, is made again. */
async function openShop(dataFolder: string): Promise<PGlite> {
  const mark = `${dataFolder}.unfinished`;
  const isNew = existsSync(mark) || !existsSync(dataFolder);
  if (isNew) {
    writeFileSync(mark, "");
    rmSync(dataFolder, { recursive: true, force: true });
  }
  const extensions = { signals: signals.extension };
  const shop = await PGlite.create(dataFolder, { extensions, initDbStartParams: SMALL_SERVER });
  if (isNew) {
    await shop.exec(SHOP);
    rmSync(mark);
  }
  return shop;
}

/** Holds the query back while the reader is behind. */
function send(bytes: Uint8Array, shared: Int32Array): void {
  let unread = Atomics.add(shared, UNREAD_BYTES, bytes.length) + bytes.length;
  answer({ chunk: bytes.slice() });
  for (; unread > MAX_UNREAD_BYTES; unread = Atomics.load(shared, UNREAD_BYTES)) {
    Atomics.wait(shared, UNREAD_BYTES, unread);
  }
}

/** PGlite swallows whatever its main loop throws. After a FATAL error or a crash it would spin, or skip a statement. */
function endOnCrash(runtime: { _PostgresMainLoopOnce(): void }): void {
  const step = runtime._PostgresMainLoopOnce;
  runtime._PostgresMainLoopOnce = (): void => {
    try {
      step();
    } catch (error) {
      if ((error as { status?: number }).status === ORDINARY_ERROR) throw error;
      // In a thread, this ends only the thread.
      process.exit(1);
    }
  };
}

const calls: WorkerCalls = {
  async start(dataFolder) {
    database = await openShop(dataFolder);
    endOnCrash(database.Module);
    return (await database.execProtocolRaw(serialize.startup({ user: "postgres" }))).slice();
  },

  async exchange(bytes, shared) {
    running = shared;
    await database.execProtocolRawStream(bytes, { syncToFs: false, onRawData: (data) => send(data, shared) });
    running = undefined;
    return database.isInTransaction();
  },

  sessionState: async () => (await database.query<{ what: string }>(SESSION_STATE)).rows[0]?.what,

  settings: async (customNames) =>
    (await database.query<[string, string]>(SETTINGS, [customNames], { rowMode: "array" })).rows,

  async reset(settings) {
    if (database.isInTransaction()) await database.exec("rollback");
    await database.exec("discard all");
    for (const setting of settings) await database.query("select pg_catalog.set_config($1, $2, false)", [...setting]);
  },

  stop: () => database.close(),
};

function tick(): void {
  if (!running) return;
  signals.ringAlarm(database);
  if (Atomics.exchange(running, CANCEL_ASKED, 0)) signals.cancel(database);
}

Object.assign(globalThis, { [TICK]: tick });
// A call that fails ends the thread, since the backend's state is then unknown.
port.on("message", async ({ name, args }: WorkerCall) =>
  answer({ value: await Reflect.apply(calls[name], calls, args) }),
);
