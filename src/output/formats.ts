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

/** These hold only rows. The frames that are left go to stderr, as JSON. */
const ROW_FORMATS = ["csv", "markdown", "jsonl"] as const;

export type RowFormat = (typeof ROW_FORMATS)[number];
export type Format = keyof typeof LOADERS | RowFormat;
export const FORMATS = [...Object.keys(LOADERS), ...ROW_FORMATS] as Format[];

export const isRowFormat = (format: string | undefined): format is RowFormat =>
  ROW_FORMATS.some((each) => each === format);

export function loadRenderer(format: Format, screen: Screen, views: LoadViews): Promise<Renderer> {
  return LOADERS[isRowFormat(format) ? "json" : format](screen, views);
}
