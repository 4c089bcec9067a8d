import { renderJson, renderJsonForTerminal } from "./json.ts";
import type { Renderer } from "./renderer.ts";
import type { View } from "./view.ts";

interface Screen {
  readonly isTerminal: boolean;
  readonly colour: boolean;
}

type LoadViews = () => Promise<readonly View[]>;

/** Only the renderer in use is loaded. */
const LOADERS = {
  json: async ({ isTerminal }) => (isTerminal ? renderJsonForTerminal : renderJson),
  yaml: async () => (await import("./yaml.ts")).renderYaml,
  plain: async () => (await import("./plain.ts")).renderPlain,
  table: async ({ colour }, views) => (await import("./table/index.ts")).tableRenderer(colour, await views()),
  github: async (_, views) => (await import("./github.ts")).githubRenderer(await views()),
} satisfies Record<string, (screen: Screen, views: LoadViews) => Promise<Renderer>>;

export type Format = keyof typeof LOADERS;
export const FORMATS = Object.keys(LOADERS) as Format[];

export function loadRenderer(format: Format, screen: Screen, views: LoadViews): Promise<Renderer> {
  return LOADERS[format](screen, views);
}
