import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serverBinaries } from "../../support/binaries.ts";
import { BINARY, peakMemoryMb, race, report, run, timeMs } from "../measure.ts";
import { createMixed } from "../mixed.ts";

export default async function exporting({ dsn, client }) {
  await createMixed(client);
  const cwd = mkdtempSync(join(tmpdir(), "afpsql-export-"));
  const argsFor = (sql, out) => [
    BINARY,
    "--dsn-secret",
    dsn,
    "--statement-timeout-ms",
    "0",
    "--sql",
    sql,
    "--out",
    out,
  ];
  const writing = (program, args) => async () => {
    await run(program, args, { cwd });
    rmSync(join(cwd, "rows.csv"));
  };
  try {
    const ms = await race(5, {
      query: writing(process.execPath, argsFor("table mixed", "rows.csv")),
      copy: writing(process.execPath, argsFor("copy mixed to stdout csv header", "rows.csv")),
      psql: writing(join(serverBinaries(), "psql"), ["-X", "-d", dsn, "-c", "\\copy mixed to rows.csv csv header"]),
    });
    report("1M rows of 8 columns to CSV", { "afpsql ms": ms.query, "psql ms": ms.psql, ratio: ms.psql / ms.query });
    report("the same by COPY", { "afpsql ms": ms.copy, ratio: ms.psql / ms.copy });

    for (const [work, sql, out] of [
      ["1M rows to CSV", "table mixed", "rows.csv"],
      ["1M rows to JSON Lines", "table mixed", "rows.jsonl"],
      ["1M rows to Markdown", "table mixed", "rows.md"],
      ["10M rows to CSV", Array(10).fill("table mixed").join(" union all "), "rows.csv"],
    ]) {
      const child = spawn(process.execPath, argsFor(sql, out), { cwd, stdio: "ignore" });
      const peak = peakMemoryMb(child);
      const took = await timeMs(() => peak);
      if (child.exitCode !== 0) throw new Error(`${work} failed`);
      report(work, { ms: took, "peak MB": await peak });
      rmSync(join(cwd, out));
    }
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
