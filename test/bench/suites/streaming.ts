import { spawn } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { serverBinaries } from "../../support/binaries.ts";
import { BINARY, peakMemoryMb, race, report, run, timeMs } from "../measure.ts";
import { createMixed } from "../mixed.ts";

export default async function streaming({ dsn, client }) {
  await createMixed(client);

  const streamArgs = (sql) => [
    BINARY,
    "--dsn-secret",
    dsn,
    "--stream-rows",
    "--statement-timeout-ms",
    "0",
    "--sql",
    sql,
  ];
  const psql = (sql) => () => run(join(serverBinaries(), "psql"), ["-XAt", "-d", dsn, "-c", sql]);
  const ms = await race(5, {
    afpsql: () => run(process.execPath, streamArgs("select * from mixed")),
    psql: psql("select row_to_json(m) from mixed m"),
    // The server makes the same text and throws it away: no client can be faster.
    server: () => client.query("copy mixed to '/dev/null'"),
  });
  report("1M rows of 8 columns as JSON", {
    "afpsql ms": ms.afpsql,
    "psql ms": ms.psql,
    ratio: ms.psql / ms.afpsql,
    "the server alone ms": ms.server,
  });

  for (const [work, sql, pauseMs] of [
    ["1M rows behind a slow reader", "select * from mixed", 2],
    ["10M rows", Array(10).fill("table mixed").join(" union all "), 0],
    ["one value of 20 MB", "select repeat('0123456789', 2000000)", 0],
    ["one value of 200 MB", "select repeat('0123456789', 20000000)", 0],
  ]) {
    const child = spawn(process.execPath, streamArgs(sql), {
      stdio: ["ignore", pauseMs ? "pipe" : "ignore", "inherit"],
    });
    const peak = peakMemoryMb(child);
    const took = await timeMs(async () => {
      for await (const _ of child.stdout ?? []) await sleep(pauseMs);
      await peak;
    });
    if (child.exitCode !== 0) throw new Error(`${work} failed`);
    report(work, { ms: took, "peak MB": await peak });
  }
}
