import type { Command, OptionValues } from "commander";
import { Failure } from "../../../protocol/errors.ts";
import { DEFAULT_MAX_ROWS, DEFAULT_TTL_MS, MAX_TTL_MS } from "../../../protocol/families/previews.ts";
import type { Cli } from "../cli.ts";
import { examples } from "../examples.ts";
import { wholeNumber } from "../options.ts";

export function addMcpCommand(program: Command, cli: Cli): void {
  const profiles = new Set<string>();
  const command = program
    .command("mcp")
    .description("serve the Model Context Protocol on stdio; repeat --profile to serve several databases")
    .option("--policy <file>", "a policy that allows, holds or denies each apply")
    .option("--environment <name>", "what the policy is told of where it runs, such as production")
    .option("--max-rows <n>", "rows that a previewed write may change", wholeNumber(0), DEFAULT_MAX_ROWS)
    .option("--ttl-ms <n>", "how long a proposal can be applied", wholeNumber(1, MAX_TTL_MS), DEFAULT_TTL_MS)
    .addHelpText(
      "after",
      examples(
        "afpsql mcp --dsn-secret-env DATABASE_URL",
        "afpsql mcp --dsn-secret-env DATABASE_URL --permission write --policy policy.ts --environment staging",
        "afpsql mcp --profile staging --profile production",
      ),
    )
    .action(() => runMcp(command.optsWithGlobals(), [...profiles], cli));

  program.on("option:profile", (name: string) => profiles.add(name));
}

async function runMcp(values: OptionValues, profiles: readonly string[], cli: Cli): Promise<void> {
  const { streamRows, policy, environment, maxRows, ttlMs } = values;
  if (streamRows) throw new Failure("invalid_request", "--stream-rows can't be used with the mcp command");
  const connections =
    profiles.length > 1 ? profiles.map((profile) => ({ ...cli.connection, profile })) : [cli.connection];
  const terms = { options: cli.defaults, policy, environment, max_rows: maxRows, ttl_ms: ttlMs };
  const refusal = await (await import("../../mcp/serve.ts")).serveMcp(connections, terms, cli);
  if (refusal) await cli.print(refusal);
}
