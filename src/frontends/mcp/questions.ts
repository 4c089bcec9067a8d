// Puts an executor's question to the person behind the client. The model can't answer: the reply is no argument of a tool.
import { randomUUID } from "node:crypto";
import {
  acceptedContent,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  inputRequired,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import type { Caller } from "../../core/caller.ts";
import type { QuestionFrame } from "../../core/question.ts";

export class Questions {
  /** The open question of each call, by its tool and arguments. An answer counts once, and only for that call. */
  readonly #open = new Map<string, { readonly token: string; readonly state: unknown }>();

  ask(call: string, { message, fields, required, state }: QuestionFrame): InputRequiredResult {
    const token = randomUUID();
    this.#open.set(call, { token, state });
    const properties = Object.fromEntries(
      Object.entries(fields).map(([name, { type, title }]) => [
        name,
        type === "boolean" ? { type, title, default: false } : { type, title },
      ]),
    );
    const approval = inputRequired.elicit({
      message,
      requestedSchema: { type: "object", properties, required: [...required] },
    });
    return inputRequired({ inputRequests: { approval }, requestState: token });
  }

  /** Undefined if the client can't show a form. */
  formOf(call: () => string, { mcpReq }: ServerContext, server: Server): Caller["form"] {
    // The newer protocol states the client's capabilities in each request, and the older one once.
    const envelope = mcpReq.envelope as Readonly<Record<string, ClientCapabilities>> | undefined;
    const { elicitation } = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities() ?? {};
    // An empty capability stands for forms, as it did before there were other modes.
    if (!elicitation || (elicitation.url !== undefined && elicitation.form === undefined)) return undefined;
    const question = this.#open.size > 0 ? this.#open.get(call()) : undefined;
    if (!question || question.token !== mcpReq.requestState()) return {};
    this.#open.delete(call());
    return { answer: { state: question.state, fields: acceptedContent(mcpReq.inputResponses, "approval") ?? {} } };
  }
}
