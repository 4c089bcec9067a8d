// The changes in a database's gate, which the server's login reads as one of its approvers.
import type { Context } from "../../core/context.ts";
import type { ProposedChange } from "../../proposals/change.ts";
import { effectFacts } from "../../proposals/history/note.ts";
import type { RowRange } from "../../proposals/review/places.ts";
import type { RowWindow } from "../../proposals/review/window.ts";
import { targetOf } from "../../proposals/target.ts";
import { currentVeil } from "../../proposals/veil/current.ts";
import { Failure } from "../../protocol/errors.ts";
import { type GateClient, gateClient } from "../gate/client.ts";
import type { GateChange, Standing } from "../gate/frames.ts";
import { gateLoginOf } from "../gate/login.ts";
import { GateQueue } from "../gate/queue.ts";
import { gateRequester } from "../gate/requests.ts";
import { readRows } from "../gate/rows.ts";
import { momentOf, tableTest } from "../history/filters.ts";
import type { ChangeStatus } from "../history/frames.ts";
import type { ChangeEvent, ChangeReport, PastChange, WaitingChange } from "./frames.ts";
import type { DecideInputs, SearchInputs } from "./inputs.ts";
import { NOT_KEPT, reversibilityOf } from "./reversibility.ts";
import { firstOfPast, type ReviewSource, textTest } from "./source.ts";
import { hidesRows, isUndecided } from "./veiled.ts";

const statusIn = ({ state, undone_by }: Pick<Standing, "state" | "undone_by">): ChangeStatus =>
  state === "open" ? "proposed" : state !== "kept" ? state : undone_by ? "undone" : "applied";

const isoTime = (at: string): string => new Date(at).toISOString();

const versionOf = ({ state, undone_by, entries, stored_rows, lacks_values }: Standing): string =>
  [state, undone_by, entries.at(-1)?.at, stored_rows, lacks_values].join();

function eventsIn({ entries }: Standing): ChangeEvent[] {
  // An agent that asks to commit too early, or looks again, is no news.
  const news = entries.filter(({ check, outcome }) => check !== "approval" && outcome !== "rolled_back");
  return news.map(({ at, actor, verb, outcome, reason }) => ({
    at,
    event: verb === "propose" || verb === "undo" ? "proposed" : outcome === "kept" ? "applied" : outcome,
    by: actor,
    reason: reason ?? undefined,
  }));
}

function factsOf(effect: ProposedChange["effect"]): Pick<PastChange, "operation" | "tables" | "rowCount"> {
  if (effect.kind === "postgres.ddl") {
    const tables = [...effect.cascades, ...(effect.rewritten ?? [])].map(({ table }) => table);
    return { operation: effect.command, tables: [...effect.dropped, ...effect.created, ...tables] };
  }
  const { operation, tables, row_count } = effectFacts(effect);
  return { operation, tables, rowCount: row_count };
}

export class GateChanges implements ReviewSource {
  readonly #gate: GateClient;
  /** Under privacy rules, it gives what a decision needs. */
  readonly #deciding: GateClient;
  readonly #queue: GateQueue;

  private constructor(readonly context: Context) {
    this.#gate = gateClient(context, "approver");
    this.#deciding = gateClient(context, "approver", { isForReview: true });
    this.#queue = new GateQueue(context);
  }

  /** Undefined unless the database has a gate, and the login is one of its approvers. */
  static async open(context: Context): Promise<GateChanges | undefined> {
    // A call that fails would be an error in PostgreSQL's log at every look at the queue.
    return (await gateLoginOf(context.session, context.guard)).approves ? new GateChanges(context) : undefined;
  }

  async waiting(): Promise<WaitingChange[]> {
    const found = await this.#deciding.read("waiting");
    const changes = await Promise.all(found.map((pending) => this.#queue.changeOf(pending)));
    return changes.map((change) => ({ ...change, reversibility: reversibilityOf(change.effect) }));
  }

  async report(id: string, range: RowRange): Promise<ChangeReport | undefined> {
    const [whole] = await this.#deciding.read("standing", { proposal: id });
    if (!whole) return undefined;
    const [status, veil] = [statusIn(whole), await currentVeil(this.context)];
    const [standing] = veil && !isUndecided(status) ? await this.#gate.read("standing", { proposal: id }) : [whole];
    if (!standing?.effect) return undefined;
    const { undone_by } = standing;
    const change = await this.#queue.changeOf(standing);
    const judged = reversibilityOf(whole.effect);
    const reversibility = whole.lacks_values && judged.undoable !== "no" ? NOT_KEPT : judged;
    const mayDecide = this.context.destination.ceiling !== "read";
    const barred = mayDecide ? change.barred : "this profile only reads";
    return {
      ...change,
      proposal: id,
      agent: whole.agent,
      status,
      version: versionOf(standing),
      reversibility: standing === whole ? reversibility : { undoable: reversibility.undoable },
      undoneBy: undone_by ? String(undone_by) : undefined,
      events: eventsIn(standing),
      window: { ...(await this.#window(whole, range)), truncated: whole.is_partial },
      hidesRows: hidesRows(veil, whole.effect),
      barred: status === "held" ? barred : undefined,
      may: {
        approve: status === "held" && !barred,
        deny: mayDecide && isUndecided(status),
        undo: status === "applied" && reversibility.undoable !== "no",
        apply: status === "approved" && !!whole.undoes,
      },
    };
  }

  async version(id: string): Promise<string> {
    const [standing] = await this.#gate.read("standing", { proposal: id });
    return standing ? versionOf(standing) : "";
  }

  /** The gate itself binds an approval to the rows. */
  async decide({ id, verdict, reason }: DecideInputs): Promise<void> {
    await this.#queue.decide({ id }, verdict, reason);
  }

  async past(search: SearchInputs): Promise<PastChange[]> {
    if (search.key === undefined) return firstOfPast(this.found(search), search);
    throw new Failure("invalid_request", "its gate has no index of row keys, so search its changes by table or text");
  }

  async #window({ proposal, effect, stored_rows }: Standing, { start, count }: RowRange): Promise<RowWindow> {
    const table = effect.kind === "postgres.write" ? effect.table : "";
    if (stored_rows === 0) return { rows: [], start, total: 0, table };
    const read = (after: number, limit: number) => readRows(this.#gate, { proposal: String(proposal), after, limit });
    const { detail, remaining } = await read(start, count);
    // An empty page doesn't tell how many rows come before it.
    const total = detail.rows.length > 0 ? start + detail.rows.length + remaining : (await read(0, 0)).remaining;
    return { rows: detail.rows, start, total, table };
  }

  /** The latest first. */
  async *found(search: Omit<SearchInputs, "count">): AsyncGenerator<PastChange> {
    const [since, until] = (["since", "until"] as const).map(
      (name) => search[name] && momentOf(name, search[name]).toJSON(),
    );
    const [isTable, hasText] = [tableTest(search.table), textTest(search.text)];
    const target = targetOf(this.context.destination);
    // A statement can have 256 KiB.
    const amount = search.text === undefined ? { n: 200 } : { n: 50, whole_sql: true };
    for (let before: number | undefined; !this.context.signal?.aborted; ) {
      const changes: GateChange[] = await this.#gate.read("changes", { before, since, until, ...amount });
      if (changes.length === 0) return;
      before = changes.at(-1)?.entry;
      // One of a hidden table comes without its effect.
      for (const change of changes.filter(({ effect }) => effect)) {
        const { proposal, agent, intent, sql, decided_by, reason, undoes } = change;
        const [facts, at] = [factsOf(change.effect), isoTime(change.at)];
        if (search.table && !facts.tables.some((table) => isTable(table, target))) continue;
        const requester = (await gateRequester(await this.context.store(), change))?.name ?? agent;
        if (!hasText(String(proposal), agent, requester, intent, sql, decided_by, reason)) continue;
        const latest = { at, event: statusIn(change), reason: reason ?? undefined };
        yield { ...facts, id: String(proposal), at, target, intent, requester, isUndo: !!undoes, latest };
      }
    }
  }
}
