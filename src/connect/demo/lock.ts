// One process at a time may open the data folder. Each contender listens on a socket of its own and then looks for
// others: of any two, at least one sees the other and steps back. The kernel closes a killed process's socket, so no
// lock goes stale, and a waiter's connection tells the holder that someone wants a turn.
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { addAbortSignal } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { addressesIn } from "./addresses.ts";
import { busy } from "./failures.ts";

const PATIENCE_MS = 60_000;
const NAME_BYTES = 6;

export interface Lock {
  release(): void;
}

/** Resolves with why the holder keeps the lock, or with nothing once it has let go. */
type OnKnock = (gone: AbortSignal) => Promise<string | undefined>;

export async function acquireLock(folder: string, onKnock: OnKnock, signal: AbortSignal): Promise<Lock> {
  for (;;) {
    const outcome = await contend(folder, onKnock, signal);
    if ("release" in outcome) return outcome;
    let refusal = "";
    outcome.setTimeout(PATIENCE_MS, () => {
      refusal = `another process has kept the demo database for ${PATIENCE_MS / 1000} s`;
      outcome.destroy();
    });
    refusal = await text(outcome).catch(() => refusal);
    if (refusal) throw busy(refusal);
    await sleep(randomInt(30), undefined, { signal });
  }
}

/** Gives the lock, or a connection to a rival that ends when it is worth trying again. */
async function contend(folder: string, onKnock: OnKnock, signal: AbortSignal): Promise<Lock | Socket> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const own = randomBytes(NAME_BYTES).toString("hex");
  const addresses = addressesIn(folder, own);

  const waiters = new Set<Socket>();
  const server = createServer(async (waiter) => {
    const gone = new AbortController();
    waiters.add(waiter);
    waiter
      .on("error", () => {})
      .on("close", () => {
        waiters.delete(waiter);
        gone.abort();
      })
      .resume();
    waiter.end((await onKnock(gone.signal)) ?? "");
  });
  const release = (): void => {
    server.close();
    rmSync(join(folder, own), { force: true });
    for (const waiter of waiters) waiter.destroy();
  };

  try {
    await once(server.listen(addresses.of(own)), "listening");
    addresses.list(own);
    const names = readdirSync(folder);
    for (const name of names.filter((each) => each !== own)) {
      const rival = await reach(addresses.of(name), signal);
      if (rival) {
        release();
        return rival;
      }
      rmSync(join(folder, name), { force: true });
    }
    if (names.includes(own)) return { release };
  } catch (error) {
    release();
    throw error;
  } finally {
    addresses.dispose();
  }
  // A rival came by before our socket was listening, and took it for a dead one.
  release();
  return contend(folder, onKnock, signal);
}

/** Connects to a contender, unless it is dead. */
async function reach(path: string, signal: AbortSignal): Promise<Socket | undefined> {
  // A socket never takes its listener off the signal that it is given.
  const socket = addAbortSignal(signal, connect(path));
  try {
    await once(socket, "connect");
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    // These two come from a rival that is alive, but has too many waiters or is just leaving.
    if (code === "EAGAIN" || code === "ECONNRESET") return socket;
    if (code !== "ECONNREFUSED" && code !== "ENOENT") throw error;
    return undefined;
  }
  return socket.on("error", () => {});
}
