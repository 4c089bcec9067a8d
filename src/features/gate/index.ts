import type { Executors } from "../../core/context.ts";
import type { GateRequest } from "../../protocol/families/gate.ts";

export const gateExecutors: Executors<GateRequest> = {
  gate: async (request, context) => (await import("./gate.ts")).gate(request, context),
};
