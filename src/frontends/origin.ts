import { operatorName } from "../connect/files.ts";
import { stateFolder } from "../connect/state-folder.ts";
import type { Caller } from "../core/caller.ts";
import type { Origin } from "../core/request.ts";

/** For a front end whose caller is the user of this process. */
export function localOrigin(caller: Omit<Caller, "name" | "env">): Origin {
  const { env } = process;
  return {
    caller: { files: "anywhere", databases: "any", ...caller, env, name: operatorName },
    store: async () => new (await import("../proposals/store/folder.ts")).FolderStore(stateFolder(env)),
  };
}
