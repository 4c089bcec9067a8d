// The command's side of --keep-open: finds or starts a keeper, and borrows a connection from it.
import type { Socket } from "node:net";
import { join } from "node:path";
import { cancelled, Failure } from "../../protocol/errors.ts";
import { handshake } from "../handshake.ts";
import type { Link } from "../target.ts";
import { askKeeper, socketPath } from "./address.ts";
import type { Ask, KeeperAnswer, Recipe } from "./messages.ts";
import { type KeeperIdentity, recipeFor, stampOf } from "./recipe.ts";

const START_MS = 3000;

class LoginFailed extends Failure {}

/** Undefined if no keeper can be had. A login that fails there is not tried again here. */
export async function borrow(
  ingredients: Parameters<typeof recipeFor>,
  idleMs: number,
  signal?: AbortSignal,
): Promise<Link | undefined> {
  try {
    const [recipe, shared] = recipeFor(...ingredients);
    const script = join(import.meta.dirname, "keeper.js");
    const identity = { ...shared, program: [process.execPath, script, AFPSQL_VERSION, stampOf(script)] };
    const question = { borrow: recipe, idleMs, identity: JSON.stringify(identity) };
    const path = socketPath(question.identity, ingredients[2]);
    const answered = await askKeeper(path, question, signal).catch(async (error) => {
      if (error.code !== "ENOENT" && error.code !== "ECONNREFUSED") throw error;
      await startKeeper(identity, path);
      return askKeeper(path, question, signal);
    });
    return await linkOf(answered, path, recipe);
  } catch (error) {
    if (signal?.aborted) throw cancelled();
    if (error instanceof LoginFailed) throw error;
    return undefined;
  }
}

async function startKeeper(identity: KeeperIdentity, path: string): Promise<void> {
  const { spawn } = await import("node:child_process");
  const { program, env, cwd } = identity;
  const keeper = spawn(process.execPath, [program[1] as string, path], {
    env,
    cwd,
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
  keeper.stdin.on("error", () => {}).end(JSON.stringify(identity));
  await new Promise((ready) => {
    setTimeout(ready, START_MS).unref();
    keeper.on("error", ready).stdout.on("data", ready).on("close", ready);
  });
  keeper.stdout.destroy();
  keeper.unref();
}

async function linkOf(
  [{ loan, failure }, socket]: readonly [KeeperAnswer, Socket],
  path: string,
  recipe: Recipe,
): Promise<Link> {
  if (!loan) {
    socket.destroy();
    throw failure ? new LoginFailed("connect_failed", failure.message, failure.fields) : new Error("no loan was made");
  }
  const about = (question: Ask, signal: AbortSignal): ReturnType<typeof askKeeper> => askKeeper(path, question, signal);
  // The keeper answers the start-up message as the server answered its own.
  return handshake(socket, {
    ...loan,
    startup: { user: recipe.settings.startup.user },
    settings: recipe.settings.session,
    kept: { freshnessCheck: loan.freshnessCheck, spoil: () => void socket.destroy() },
    openAnother: async (signal) => linkOf(await about({ another: loan.id }, signal), path, recipe),
    cancel: async (_, signal) => void (await about({ cancel: loan.id }, signal))[1].destroy(),
  });
}
