import type { Target } from "../../connect/target.ts";
import type { Caller } from "../../core/caller.ts";
import type { Command } from "../../core/command.ts";
import type { Call } from "../../core/host.ts";
import type { Origin, Request, Values } from "../../core/request.ts";
import type { SessionQueue } from "../../core/session-queue.ts";
import type { ErrorCode } from "../../protocol/error-code.ts";
import { Failure } from "../../protocol/errors.ts";
import type { Frame } from "../../protocol/frames.ts";
import { BRIEF_OPTIONS, type Options, type Permission } from "../../protocol/options.ts";
import type { Fields } from "../validate.ts";
import { checkAlike, toolsFor } from "./action-tools.ts";
import { TOOLS, type Tool } from "./tools.ts";

const UNANSWERED: readonly ErrorCode[] = ["connect_failed", "connection_lost", "cancelled", "server_busy"];
const NO_FOLDER = "the operator has named no folder for files";

/** What the operator fixes at start-up. No tool has an argument for any of it. */
export interface OperatorSettings {
  readonly options: Partial<Options>;
  readonly inputs: Values;
  /** The folder in which a model may name files. */
  readonly files?: string;
  /** Among the inputs is a policy. */
  readonly hasPolicy?: boolean;
}

export type RunRequest = (source: DataSource, request: Request, call: Call) => Promise<Frame>;

/** Every connection must be sound, and one must take the permission: a profile that doesn't is served for reading. */
export async function settleSources(sources: readonly DataSource[]): Promise<void> {
  await Promise.all(sources.map((source) => source.settle()));
  checkAlike(sources.flatMap(({ tools }) => tools));
  if (!sources.some(({ operator }) => operator.options.permission)) return;
  const answers = await Promise.allSettled(sources.map((source) => source.settle(source.operator.options.permission)));
  if (answers.every((answer) => answer.status === "rejected")) throw answers[0]?.reason;
}

/** One database that the server offers. */
export class DataSource {
  /** The operator's permission, if this database takes it and it is for writing. */
  writePermission: Permission | undefined;
  /** The size that the rows of a reply may have. */
  rowBytes: number = BRIEF_OPTIONS.inline_max_bytes;
  /** Those that it may offer, its actions among them. */
  tools: readonly Tool[] = TOOLS;
  /** Known once it is settled. */
  target: Target | undefined;
  readonly #defaults: Partial<Options>;
  /** For each tool with a probe, whether it succeeded. Absent until the database has answered. */
  readonly #probed = new Map<Tool, boolean>();
  #profile = { isReadOnly: false, hasPolicy: false };

  constructor(
    readonly name: string,
    readonly queue: Pick<SessionQueue, "terms">,
    readonly operator: OperatorSettings,
    readonly origin: Origin,
  ) {
    this.#defaults = { ...operator.options, permission: undefined };
  }

  /** Learns what the flags and the profile come to, without connecting. Throws if they are refused. */
  async settle(permission?: Permission): Promise<void> {
    const { guard, options, destination, profileCeiling } = await this.queue.terms(
      { ...this.#defaults, permission },
      BRIEF_OPTIONS,
    );
    if (this.tools === TOOLS) this.tools = await toolsFor(destination);
    this.target = destination.target;
    this.rowBytes = options.inline_max_bytes;
    this.#profile = { isReadOnly: profileCeiling === "read", hasPolicy: destination.policy !== undefined };
    if (guard.access === "write") this.writePermission = permission;
  }

  get hasFolder(): boolean {
    return this.operator.files !== undefined;
  }

  offers(tool: Tool): boolean {
    return this.#mayRun(tool) && (!tool.declaration.probe || this.#probed.get(tool) === true);
  }

  /** Its probe has yet to be answered. */
  isUndecided(tool: Tool): boolean {
    return tool.declaration.probe !== undefined && !this.#probed.has(tool) && this.#mayRun(tool);
  }

  async probe(run: RunRequest, tool: Tool, signal: AbortSignal): Promise<void> {
    const frame = await this.call(run, tool, { action: tool.declaration.probe }, { signal });
    const wasUnreachable = frame.code === "error" && UNANSWERED.includes(frame.error_code);
    if (!wasUnreachable) this.#probed.set(tool, !frame.code.endsWith("error"));
  }

  call(run: RunRequest, tool: Tool, given: Fields, call: Call, form?: Caller["form"]): Promise<Frame> {
    const [reader, fields] = tool.chosen(given);
    const { command } = reader;
    const namesFile = tool.fileArguments.some((name) => name in given);
    const refusal = namesFile && !this.hasFolder ? NO_FOLDER : this.#refusalOf(command);
    if (refusal) throw new Failure("invalid_request", refusal);
    const { origin } = this;
    const request = reader.request(
      form ? { ...origin, caller: { ...origin.caller, form } } : origin,
      fields,
      this.operator.inputs,
    );
    // A model's own statements only read.
    const permission = command.permission === "required" || command.underPolicy ? this.writePermission : undefined;
    return run(
      this,
      { ...request, options: { permission } },
      { ...call, defaults: this.#defaults, builtIn: BRIEF_OPTIONS },
    );
  }

  #mayRun(tool: Tool): boolean {
    const { isReadOnly, hasPolicy } = this.#profile;
    const isBarred = ({ commits, underPolicy }: Command): boolean =>
      !!commits && (isReadOnly || (hasPolicy && !underPolicy));
    return this.tools.includes(tool) && !tool.commands.some((command) => isBarred(command) || this.#refusalOf(command));
  }

  #refusalOf({ permission, underPolicy, inputs = {} }: Command): string | undefined {
    if (!this.hasFolder && Object.values(inputs).some(({ namesFile, required }) => namesFile && required))
      return NO_FOLDER;
    if (permission !== "required") return undefined;
    if (!this.writePermission) return "the operator has given no write permission here";
    const hasPolicy = this.operator.hasPolicy || this.#profile.hasPolicy;
    return hasPolicy && !underPolicy ? "the operator has set a policy, which can't judge this" : undefined;
  }
}
