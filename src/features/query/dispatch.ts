import type { Context, Executors } from "../../core/context.ts";
import { sessionInfo } from "../../core/session-info.ts";
import type { Request } from "../../core/sql-inputs.ts";
import { begin, commit, rollback } from "../../core/transaction-control.ts";
import type { Frame } from "../../protocol/frames.ts";
import { checkExecutors } from "../dry-run/index.ts";
import { gateExecutors } from "../gate/index.ts";
import { inspectExecutors } from "../inspect/index.ts";
import { previewExecutors } from "../previews/index.ts";
import { query } from "./query.ts";

const EXECUTORS: Executors<Request> = {
  query,
  script: async (request, context) => (await import("./sql-file.ts")).script(request, context),
  begin,
  commit,
  rollback,
  session_info: sessionInfo,
  ...checkExecutors,
  ...inspectExecutors,
  ...previewExecutors,
  ...gateExecutors,
};

export function dispatch(request: Request, context: Context): Promise<Frame> {
  const execute = EXECUTORS[request.code] as (request: Request, context: Context) => Promise<Frame>;
  return execute(request, context);
}
