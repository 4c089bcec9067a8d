import { readFileSync, rmdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { homeFolder } from "../../connect/files.ts";
import { xdgFolder } from "../../connect/state-folder.ts";
import type { ValuesOf } from "../../core/inputs.ts";
import { advice, flag } from "../../protocol/hint.ts";
import { AGENTS, type Agent, type InstallAction, type SkillFrame, type SkillScope } from "./frames.ts";
import type { SKILL_INPUTS } from "./inputs.ts";
import { manageFiles } from "./managed-file.ts";

const SKILL = join("afpsql", "SKILL.md");

/** The folder that holds each agent's `skills`. Codex reads the common one, and also that of a CODEX_HOME. */
function foldersOf(scope: SkillScope, env: NodeJS.ProcessEnv): Readonly<Record<Agent, string>> {
  if (scope === "project")
    return { "claude-code": ".claude", codex: ".agents", opencode: ".opencode", agents: ".agents" };
  const common = join(homeFolder(env), ".agents");
  return {
    "claude-code": env.CLAUDE_CONFIG_DIR || join(homeFolder(env), ".claude"),
    codex: env.CODEX_HOME || common,
    opencode: join(xdgFolder(env, "XDG_CONFIG_HOME"), "opencode"),
    agents: common,
  };
}

export function manageSkill(
  action: InstallAction,
  inputs: ValuesOf<typeof SKILL_INPUTS>,
  env: NodeJS.ProcessEnv,
): SkillFrame {
  const { agent: chosen, scope, skills_dir: skillsDir, force } = inputs;
  const folders = foldersOf(scope, env);
  const places = skillsDir
    ? [{ agent: chosen, path: resolve(skillsDir, SKILL) }]
    : AGENTS.filter((agent) => [agent, "all"].includes(chosen)).map((agent) => ({
        agent,
        path: resolve(folders[agent], "skills", SKILL),
      }));

  const body = `${readFileSync(join(import.meta.dirname, "..", "skills", SKILL), "utf8")}\n`;
  const comment = (text: string): string => `<!-- ${text} -->`;
  const targets = manageFiles(
    places.map(({ agent, path }) => ({ path, body, mode: 0o644, comment, facts: { agent, scope, skill_path: path } })),
    {
      action,
      force,
      hint: advice`Move it away, or add ${flag("force")} to ${action === "install" ? "replace" : "remove"} it.`,
    },
  );
  if (action === "uninstall")
    for (const { skill_path, changed } of targets) if (changed) removeIfEmpty(dirname(skill_path));
  return { code: `skill_${action}`, targets };
}

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // It holds files of the user's, or went with an earlier target.
  }
}
