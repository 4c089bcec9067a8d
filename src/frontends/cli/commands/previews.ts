import type { Command } from "commander";
import { DEFAULT_MAX_ROWS, DEFAULT_TTL_MS, MAX_TTL_MS } from "../../../protocol/families/previews.ts";
import type { Cli } from "../cli.ts";
import { examples } from "../examples.ts";
import { wholeNumber } from "../options.ts";
import { sqlInputOf } from "../sql-input.ts";

const PROPOSAL = "a proposal's id, or a file from --out";

function proposing(command: Command): Command {
  return command
    .option("--ttl-ms <n>", "how long the proposal can be applied", wholeNumber(1, MAX_TTL_MS), DEFAULT_TTL_MS)
    .option("--out <file>", "also write the proposal to a file");
}

export function addPreviewCommands(program: Command, cli: Cli): void {
  proposing(program.command("preview"))
    .description("show the exact rows that a write would change, without writing")
    .option("--max-rows <n>", "refuse a statement that changes more rows", wholeNumber(0), DEFAULT_MAX_ROWS)
    .addHelpText(
      "after",
      examples(
        `afpsql preview --sql 'update orders set note = $1 where id = $2' --param urgent --param 7`,
        "afpsql preview --sql 'delete from orders where id = 7' --rehearse --permission write",
      ),
    )
    .action(async ({ maxRows, ttlMs, out }, command: Command) => {
      const values = command.optsWithGlobals();
      const input = await sqlInputOf(values);
      await cli.send({ code: "preview", ...input, max_rows: maxRows, ttl_ms: ttlMs, rehearse: values.rehearse, out });
    });

  program
    .command("apply")
    .description("write exactly the rows of a proposal, or nothing")
    .argument("<proposal>", PROPOSAL)
    .option("--policy <file>", "a TypeScript or JavaScript policy that allows, holds or denies the write")
    .option("--environment <name>", "passed to the policy")
    .addHelpText(
      "after",
      examples(
        "afpsql apply prp_5d1e0c9a7b3f2468 --permission write",
        "afpsql apply fix.json --permission write --policy policy.ts --environment production",
      ),
    )
    .action(async (proposal: string, { policy, environment }) => {
      await cli.send({ code: "apply", proposal, policy, environment });
    });

  program
    .command("approve")
    .description("read a held proposal at a terminal, and release it")
    .argument("<proposal>", PROPOSAL)
    .option("--reason <text>", "why, for the receipt; without it you are asked")
    .addHelpText("after", examples("afpsql approve prp_5d1e0c9a7b3f2468"))
    .action(async (proposal: string, { reason }) => (await import("../approve.ts")).approve(cli, proposal, reason));

  proposing(program.command("undo"))
    .description("propose the write that restores what an apply changed")
    .argument("<receipt>", "a receipt's id")
    .option("--moved", "the database has moved since the apply, and this connection reaches it")
    .addHelpText("after", examples("afpsql undo rcp_8f2a61c04d9e7b35"))
    .action(async (receipt: string, { ttlMs, out, moved }) => {
      await cli.send({ code: "undo", receipt, moved, ttl_ms: ttlMs, out });
    });
}
