import type { Group } from "../../core/command.ts";
import { defineCommand } from "../../core/define-command.ts";

const group: Group = {
  name: "keep-open",
  summary: "list or close the connections that --keep-open has left",
  examples: ["afpsql keep-open list", "afpsql keep-open stop"],
};

const action = (name: "list" | "stop", summary: string) =>
  defineCommand(
    // Only one-shots keep connections, so the other front ends have none.
    { group, name, summary, examples: [`afpsql keep-open ${name}`], local: true, omit: ["pipe", "mcp", "library"] },
    async () => {
      const { askKeepers } = await import("./keepers.ts");
      return (_, { caller }) => askKeepers(name, caller.env);
    },
  );

export const KEEP_OPEN_COMMANDS = [
  action("list", "list the connections that are kept open"),
  action("stop", "close them, each as soon as no command is using it"),
] as const;
