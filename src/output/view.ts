import type { OutputFrame } from "./renderer.ts";
import type { MemberLayout, Style } from "./table/style.ts";

/** How a feature lays out its own frames, as lines. Each gives undefined for a frame that it leaves to the format. */
export interface View {
  readonly table?: (frame: OutputFrame, style: Style) => string[] | undefined;
  readonly members?: MemberLayout;
  readonly github?: (frame: OutputFrame) => string[] | undefined;
}
