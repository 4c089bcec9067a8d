import type {
  ClientCapabilities,
  InputRequiredResult,
  ServerContext,
  ToolAnnotations,
} from "@modelcontextprotocol/server";
import { z } from "zod";
import type { Frame } from "../../../protocol/frames.ts";
import { params } from "../../pipe/schemas/fields.ts";
import type { Source } from "../source.ts";

export type ToolCall = ServerContext["mcpReq"] & { readonly client: ClientCapabilities | undefined };

/** The person must be asked something before the call can end. */
export interface Question {
  readonly code: "question";
  readonly result: InputRequiredResult;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  readonly name: string;
  /** A model reads this on every turn, so each word must earn its place. */
  readonly description: string;
  readonly annotations: ToolAnnotations;
  readonly input: Input;
  isOffered?(source: Source): boolean;
  call(input: z.output<Input>, source: Source, call: ToolCall): Promise<Frame | Question>;
}

export const defineTool = <Input extends z.ZodObject>(tool: Tool<Input>): Tool<Input> => tool;

export const READS: ToolAnnotations = { readOnlyHint: true, openWorldHint: false };
export const WRITES: ToolAnnotations = { readOnlyHint: false, destructiveHint: true, openWorldHint: false };

export const statement = { sql: z.string(), params: params.meta({ type: "array" }).optional() };

/** The command line also takes a path here. A model gets no way to make the server read a file. */
export const storedId = z.string().refine((id) => /^[\w-]+$/.test(id), "expected an id");
