import type { BaseFrame } from "../../protocol/frames.ts";

export type InstallAction = "install" | "status" | "uninstall";

export const AGENTS = ["claude-code", "codex", "opencode", "agents"] as const;
export type Agent = (typeof AGENTS)[number];
export const SCOPES = ["personal", "project"] as const;
export type SkillScope = (typeof SCOPES)[number];

/** What stands at a path after an action. */
export interface FileStatus {
  /** Something is there, ours or not. */
  readonly installed: boolean;
  /** afpsql wrote it, and nobody has edited it. */
  readonly managed: boolean;
  /** It is what an install would write now. */
  readonly current: boolean;
  /** The action wrote or removed it. */
  readonly changed: boolean;
}

interface SkillTarget extends FileStatus {
  readonly agent: Agent | "all";
  readonly scope: SkillScope;
  readonly skill_path: string;
}

export interface SkillFrame extends BaseFrame {
  readonly code: `skill_${InstallAction}`;
  readonly targets: readonly SkillTarget[];
}

export interface WrapperFrame extends BaseFrame, FileStatus {
  readonly code: `psql_${InstallAction}`;
  readonly wrapper_path: string;
  /** Typing `psql` runs our wrapper. */
  readonly active_in_path: boolean;
  readonly hint?: string;
}

declare module "../../protocol/frames.ts" {
  interface Frames {
    readonly install: SkillFrame | WrapperFrame;
  }
}
