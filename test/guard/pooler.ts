import { afterAll, beforeAll } from "vitest";
import { startPgBouncer } from "../connect/support/proxies.ts";
import { useCluster } from "../connect/support/servers.ts";

/** A cluster behind PgBouncer, with one backend for each of the modes `transaction` and `statement`. */
export function usePooler(setup) {
  const cluster = useCluster({ setup });
  let pooler;
  beforeAll(async () => {
    pooler = await startPgBouncer(cluster, {
      transaction: "pool_size=1",
      statement: "pool_size=1 pool_mode=statement",
    });
  });
  afterAll(() => pooler?.stop());
  return { dsn: (mode) => pooler.dsn(mode) };
}
