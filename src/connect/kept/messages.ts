// What passes between a command and the keeper: a line of JSON each way, and after a loan, PostgreSQL's own protocol.
import type { Socket } from "node:net";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import type { FailureFields } from "../../protocol/errors.ts";
import { arrival } from "../arrival.ts";
import type { ConnectionSettings } from "../libpq/settings.ts";
import type { Link } from "../target.ts";
import type { KeptConnection } from "./kept-connection.ts";

/** All that decides what a new connection would be. Commands share one only if their recipes are equal. */
export interface Recipe {
  readonly settings: ConnectionSettings;
  readonly ssh?: { readonly flags: ConnectionFlags; readonly env: NodeJS.ProcessEnv };
  /** Tells when a file that a login reads has changed. */
  readonly files: readonly string[];
  readonly rules: { readonly profile?: string; readonly isReadOnly: boolean };
}

export type Ask =
  | { readonly borrow: Recipe; readonly idleMs: number; readonly identity: string }
  /** These two name a loan. */
  | { readonly another: string }
  | { readonly cancel: string }
  | { readonly list: true }
  | { readonly stop: true };

interface Loan extends Pick<Link, "endpoint" | "localPort"> {
  readonly id: string;
  readonly freshnessCheck?: string;
}

export interface KeeperAnswer {
  readonly loan?: Loan;
  /** Why a login failed. */
  readonly failure?: { readonly message: string; readonly fields: FailureFields };
  readonly connections?: readonly KeptConnection[];
}

export const send = (socket: Socket, message: Ask | KeeperAnswer): boolean =>
  socket.write(`${JSON.stringify(message)}\n`);

/** Each side waits for the other's line before it says more, so nothing follows one. */
export async function receive<Message extends Ask | KeeperAnswer>(socket: Socket): Promise<Message> {
  const chunks: Buffer[] = [];
  const line = arrival<Buffer>(socket, "line");
  const take = (chunk: Buffer): void => {
    chunks.push(chunk);
    if (chunk.at(-1) === 0x0a) socket.emit("line", Buffer.concat(chunks));
  };
  socket.on("data", take);
  return JSON.parse((await line.finally(() => socket.off("data", take))).toString());
}
