import type { Executors } from "../../core/context.ts";
import type { InspectRequest } from "../../protocol/families/inspect.ts";

export const inspectExecutors: Executors<InspectRequest> = {
  inspect: async (request, context) => (await import("./inspect.ts")).inspect(request, context),
};
