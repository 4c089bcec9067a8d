// The queue and the history. Each gathers from every profile, and one that fails hides nothing of the others.
import type { Hono } from "hono";
import type { Principal } from "../../../core/principal.ts";
import { unknownTableHint } from "../../../features/history/unknown-table-hint.ts";
import { REVIEW } from "../../../features/review/commands.ts";
import type { WaitingChange } from "../../../features/review/frames.ts";
import { GATE_TIMEOUT_MS } from "../limits.ts";
import type { ServedProfile } from "../profile.ts";
import type { Service } from "../service.ts";
import { type ChangeAddress, withQuery } from "./paths.ts";
import { inEnvironment, type PageEnv, respond, runFor } from "./respond.ts";
import { type HistorySearch, historyPage, type Listing, queuePage } from "./views/lists.ts";

const CHANGES_PER_PAGE = 50;
/** A database that has no gate is asked again after this long. */
const NO_GATE_MS = 30_000;

type Listed = Pick<WaitingChange, "id" | "target" | "proposedAt"> & { readonly at?: string };

const onlyReads = ({ destination }: ServedProfile): number => Number(destination.ceiling === "read");

/** A gate's change is listed once, and if possible under a profile that can decide it. */
async function fromEach<Change extends Listed>(
  service: Service,
  principal: Principal,
  ...readers: ((profile: ServedProfile) => Promise<readonly Change[]>)[]
): Promise<Listing<Change>> {
  const problems = new Set<string>();
  const found = await Promise.all(
    service
      .profilesOf(principal)
      .toSorted((one, other) => onlyReads(one) - onlyReads(other))
      .flatMap((profile) =>
        readers.map((read) =>
          read(profile).then(
            (changes) =>
              changes.map((change) => ({ ...inEnvironment(service, change), profile: profile.destination.profile })),
            ({ message }) => {
              problems.add(`${profile.destination.profile ?? "The database"} could not be read: ${message}`);
              return [];
            },
          ),
        ),
      ),
  );
  const seen = new Set<string>();
  const changes = found.flat().filter(({ id, proposedAt, at }) => {
    // Its number alone would be that of a change in any other database too.
    const key = `${id} ${Date.parse(at ?? proposedAt ?? "")}`;
    return !seen.has(key) && seen.add(key);
  });
  return { changes: changes as (Change & ChangeAddress)[], problems: [...problems] };
}

/** Undefined if any profile has a change to the table. One that fails is among the search's problems already. */
async function tableHint(
  service: Service,
  principal: Principal,
  table: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const answers = await Promise.allSettled(
    service
      .profilesOf(principal)
      .map(({ name }) => runFor(service, principal, REVIEW.unknownTable, { profile: name, inputs: { table }, signal })),
  );
  const found = answers.flatMap((answer) => (answer.status === "fulfilled" ? [answer.value] : []));
  return found.length > 0 && found.every((each) => !!each) ? unknownTableHint(table, found) : undefined;
}

export function addLists(app: Hono<PageEnv>, service: Service): void {
  const gatelessUntil = new Map<ServedProfile, number>();

  async function gateQueue(principal: Principal, profile: ServedProfile): Promise<WaitingChange[]> {
    if ((gatelessUntil.get(profile) ?? 0) > Date.now()) return [];
    const signal = AbortSignal.timeout(GATE_TIMEOUT_MS);
    const call = { profile: profile.name, signal, isPoll: true };
    const changes = await runFor(service, principal, REVIEW.gateQueue, call).catch((error) => {
      throw signal.aborted ? new Error(`it gave no answer in ${GATE_TIMEOUT_MS / 1000} s`) : error;
    });
    if (!changes) gatelessUntil.set(profile, Date.now() + NO_GATE_MS);
    return changes ?? [];
  }

  app.get("/", async (c) => {
    const { principal } = c.var.viewer;
    const [stored, gates] = await Promise.all([
      runFor(service, principal, REVIEW.queue, { isPoll: true }),
      fromEach(service, principal, (profile) => gateQueue(principal, profile)),
    ]);
    const own = stored.flatMap((change) => {
      const home = service.profileAt(principal, change.target);
      return home ? [{ ...change, profile: home.destination.profile }] : [];
    });
    const age = ({ proposedAt }: WaitingChange): number => Date.parse(proposedAt ?? "") || 0;
    const changes = [...own, ...gates.changes].sort((one, other) => age(one) - age(other));
    return respond(c, queuePage({ changes, problems: gates.problems }));
  });

  app.get("/history", async (c) => {
    const { principal } = c.var.viewer;
    const given = (name: string): string | undefined => c.req.query(name)?.trim() || undefined;
    const search: HistorySearch = Object.fromEntries(
      ["text", "table", "key", "since", "until"].map((name) => [name, given(name)]),
    );
    const inputs = {
      ...search,
      key: search.key && asKey(search.key),
      before: given("before"),
      count: CHANGES_PER_PAGE + 1,
    };
    const readers = [REVIEW.history, REVIEW.gateHistory].map(
      (command) =>
        ({ name }: ServedProfile) =>
          runFor(service, principal, command, { profile: name, inputs, signal: c.req.raw.signal }),
    );
    const { changes, problems } = await fromEach(service, principal, ...readers);
    const sorted = changes.toSorted((one, other) => Date.parse(other.at) - Date.parse(one.at));
    // A page ends between two moments, since the next begins by its time.
    const last = sorted[CHANGES_PER_PAGE - 1]?.at ?? "";
    const older = sorted.length > CHANGES_PER_PAGE ? withQuery("/history", { ...search, before: last }) : undefined;
    const hint =
      search.table && changes.length === 0
        ? await tableHint(service, principal, search.table, c.req.raw.signal)
        : undefined;
    return respond(c, historyPage({ changes: sorted.filter(({ at }) => at >= last), problems, hint }, search, older));
  });
}

/** A key of one column needs no quotes. */
const asKey = (text: string): string => (/^[{"]/.test(text) ? text : JSON.stringify(text));
