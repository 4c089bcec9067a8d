import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { askKeeper, keepersFolder } from "../../connect/kept/address.ts";
import type { KeptConnection } from "../../connect/kept/kept-connection.ts";
import type { KeptConnectionsFrame } from "./frames.ts";

/** Asks every keeper of this state folder, those of other versions of afpsql too. */
export async function askKeepers(action: "list" | "stop", env: NodeJS.ProcessEnv): Promise<KeptConnectionsFrame> {
  const folder = keepersFolder(env);
  const ownNames = (existsSync(folder) ? readdirSync(folder) : []).filter((name) => /\.\d+$/.test(name));
  const answerOf = async (path: string): Promise<readonly KeptConnection[]> => {
    try {
      const [{ connections = [] }, socket] = await askKeeper(path, action === "list" ? { list: true } : { stop: true });
      socket.destroy();
      return connections;
    } catch (error) {
      // A keeper that was killed has left its socket behind.
      if ((error as NodeJS.ErrnoException).code === "ECONNREFUSED") rmSync(path, { force: true });
      return [];
    }
  };
  const connections = (await Promise.all(ownNames.map((name) => answerOf(join(folder, name))))).flat();
  return { code: "kept_connections", connections, stopped: action === "stop" || undefined };
}
