import { annotation, githubLines } from "../../output/github.ts";
import type { View } from "../../output/view.ts";

export const rehearsalView: View = {
  github(frame) {
    if (frame.code !== "rehearsal") return undefined;
    const locks = frame.locks.filter((lock) => lock.blocks && lock.held_since === undefined);
    const risks = [
      ...frame.rewritten.map((table) => `rewrites ${table}`),
      ...locks.map(({ relation, mode, blocks }) => `blocks ${blocks} on ${relation} (${mode})`),
    ];
    const title = `${frame.command} took ${frame.duration_ms} ms`;
    return [...githubLines(frame), ...(risks.length > 0 ? [annotation("warning", frame, title, risks)] : [])];
  },
};
