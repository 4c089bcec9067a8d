// What bin/launch.cjs needs to choose a bundle before any is loaded. The build writes it to dist/words.json.
import { variableOf } from "../../connect/layers.ts";
import { flagOf } from "../../core/inputs.ts";
import { connectionFlag } from "../../protocol/connection-flags.ts";
import { RULE_FLAGS } from "../../protocol/privacy-rules.ts";
import { DEFAULT_COMMAND, MODES } from "./root.ts";
import { firstWordOf, SUBCOMMANDS } from "./words.ts";

/** The first of these words among the arguments picks the bundle. `query` can run only the default command. */
const BUNDLE_WORDS = {
  serve: ["serve"],
  mcp: ["mcp"],
  pipe: ["pipe"],
  cli: [
    "--server",
    "--help",
    "help",
    "--input",
    ...new Set([...SUBCOMMANDS.map(firstWordOf), "psql"]),
    ...MODES.map(({ name }) => flagOf(name)),
  ],
  query: [
    ...Object.entries(DEFAULT_COMMAND.inputs ?? {})
      .flatMap(([name, { or }]) => (or ? [or, name] : []))
      .map((name) => flagOf(name)),
    DEFAULT_COMMAND.name,
  ],
};

/** These run much code that other work doesn't, and which the bundle for plain queries lacks. */
const EXTRAS = ["profile", "demo", ...RULE_FLAGS] as const;

export const LAUNCH_WORDS = {
  bundles: BUNDLE_WORDS,
  extras: { flags: EXTRAS.map(connectionFlag), variables: EXTRAS.map(variableOf) },
};
