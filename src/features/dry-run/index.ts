import type { Executors } from "../../core/context.ts";
import type { CheckRequest } from "../../protocol/families/checks.ts";

export const checkExecutors: Executors<CheckRequest> = {
  dry_run: async (request, context) => (await import("./dry-run.ts")).dryRun(request, context),
  dry_run_files: async (request, context) => (await import("./dry-run-files.ts")).dryRunFiles(request, context),
  explain: async (request, context) => (await import("../explain/explain.ts")).explain(request, context),
  rehearse: async (request, context) => (await import("../rehearse/rehearse.ts")).rehearse(request, context),
};
