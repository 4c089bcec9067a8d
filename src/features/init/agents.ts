// The coding agents that init knows: how to tell that one is installed, and where its MCP servers are listed.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { homeFolder } from "../../connect/files.ts";
import { xdgFolder } from "../../connect/state-folder.ts";
import type { Agent } from "../install/frames.ts";
import type { SettingsEntry } from "./settings-file.ts";

export interface InstalledAgent {
  readonly name: string;
  /** Whose skills folder it reads. */
  readonly skills: Agent;
  readonly mcp: SettingsEntry;
}

export function installedAgents(profile: string, project: string, env: NodeJS.ProcessEnv): InstalledAgent[] {
  const home = homeFolder(env);
  const args = ["mcp", "--profile", profile];
  const entry = (path: string, section: string, value: object = { command: "afpsql", args }): SettingsEntry => ({
    path,
    section,
    name: `afpsql-${profile}`,
    value,
  });
  const codex = env.CODEX_HOME || join(home, ".codex");
  const known: readonly [folder: string, InstalledAgent][] = [
    [
      env.CLAUDE_CONFIG_DIR || join(home, ".claude"),
      { name: "claude-code", skills: "claude-code", mcp: entry(join(project, ".mcp.json"), "mcpServers") },
    ],
    [codex, { name: "codex", skills: "codex", mcp: entry(join(codex, "config.toml"), "mcp_servers") }],
    [
      join(xdgFolder(env, "XDG_CONFIG_HOME"), "opencode"),
      {
        name: "opencode",
        skills: "opencode",
        mcp: entry(join(project, "opencode.json"), "mcp", { type: "local", command: ["afpsql", ...args] }),
      },
    ],
    [
      join(home, ".cursor"),
      { name: "cursor", skills: "agents", mcp: entry(join(project, ".cursor", "mcp.json"), "mcpServers") },
    ],
    [
      join(home, ".gemini"),
      { name: "gemini", skills: "agents", mcp: entry(join(project, ".gemini", "settings.json"), "mcpServers") },
    ],
  ];
  return known.flatMap(([folder, agent]) => (existsSync(folder) ? agent : []));
}
