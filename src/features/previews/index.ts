import type { Executors } from "../../core/context.ts";
import type { PreviewRequest } from "../../protocol/families/previews.ts";

export const previewExecutors: Executors<PreviewRequest> = {
  preview: async (request, context) => (await import("./propose.ts")).proposeWrite(request, context),
  undo: async (request, context) => (await import("./propose.ts")).proposeUndo(request, context),
  apply: async (request, context) => (await import("./apply.ts")).apply(request, context),
  review: async (request) => (await import("./approve.ts")).review(request),
  approve: async (request) => (await import("./approve.ts")).approve(request),
};
