// The `exec` command line of each container driver.
import { type ConnectionFlags, connectionFlag, type FlagName, given } from "../../protocol/connection-flags.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { badSetting } from "../failures.ts";
import { type Argv, operand } from "./words.ts";

/** A fixed word, or a flag of ours with the driver's option for it. */
type Word = string | readonly [FlagName, string?];

const USER: Word = ["container_user", "--user"];
const CONTEXT: Word = ["container_context", "--context"];
const NAMESPACE: Word = ["container_namespace", "--namespace"];
const NAME: Word = ["container"];

const DRIVERS = new Map<string, readonly [program: string, ...Word[]]>([
  ["docker", ["docker", CONTEXT, "exec", "-i", USER, NAME]],
  ["podman", ["podman", ["container_context", "--connection"], "exec", "-i", USER, NAME]],
  ["nerdctl", ["nerdctl", NAMESPACE, "exec", "-i", USER, NAME]],
  [
    "compose",
    [
      "docker",
      CONTEXT,
      "compose",
      ["container_compose_files", "-f"],
      ["container_compose_project", "-p"],
      "exec",
      "-T",
      USER,
      NAME,
    ],
  ],
  ["kubectl", ["kubectl", CONTEXT, NAMESPACE, "exec", "-i", NAME, ["container_pod_container", "-c"], "--"]],
]);

function driversTaking(name: FlagName): string[] {
  return [...DRIVERS].filter(([, words]) => words.some((word) => word[0] === name)).map(([driver]) => driver);
}

/** The words that come before the command to run in the container. */
export function execCommand(flags: ConnectionFlags): Argv {
  const { container_driver: driver = "docker", container_runtime: runtime } = flags;
  const [program, ...words] = DRIVERS.get(driver) ?? [];
  if (!program) throw badSetting("invalid --container-driver", `Use one of: ${[...DRIVERS.keys()].join(", ")}.`);
  for (const name of given(flags)) {
    const takers = driversTaking(name);
    if (takers.length === 0 || takers.includes(driver)) continue;
    throw badSetting(
      `${connectionFlag(name)} does not apply to the ${driver} driver`,
      advice`It is for ${flag("container_driver")} ${takers.join(" or ")}.`,
    );
  }
  const args = words.flatMap((word) => {
    // docker-compose and podman-compose are the subcommand themselves.
    if (typeof word === "string") return word === "compose" && runtime?.endsWith("-compose") ? [] : [word];
    const [name, option] = word;
    return [flags[name] ?? []].flat().flatMap((value) => [...(option ? [option] : []), operand(name, `${value}`)]);
  });
  return [operand("container_runtime", runtime ?? program), ...args];
}
