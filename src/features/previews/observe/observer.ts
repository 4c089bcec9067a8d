// Finds every row that a transaction has written, in any table, as it was and as it is. It needs no trigger, no
// extension and no privilege but SELECT.
import { type Reply, rowsOf, type Statement, type TransactionScope } from "../../../db/statement.ts";
import { OPERATIONS, type Operation } from "../../../protocol/effect.ts";
import { SqlError } from "../../../protocol/errors.ts";
import { arrayText } from "../../../sql/quote.ts";
import type { AnyDelta, DeltaRow } from "../changes/delta.ts";
import { countRows } from "../changes/delta.ts";
import { labelOf } from "../changes/label.ts";
import { relationOf } from "../changes/write-plan.ts";
import { groupedBy } from "../grouped.ts";
import { printingAs, type SourceServer } from "../queries/server.ts";
import { EXACT_TEXT, setLocally } from "../queries/settings.ts";
import { type Name, shown } from "../queries/sql-text.ts";
import { tablesStatement } from "../tables/catalog.ts";
import { RELATION_SIZE } from "../tables/size.ts";
import { columnNames, identityColumns, type TableInfo } from "../tables/table.ts";
import accessSql from "./access.sql?raw";
import {
  BASELINE,
  type Baseline,
  COUNTER,
  type Counts,
  difference,
  rootOf,
  type TableTally,
  totalOf,
} from "./counters.ts";
import { KEEP_SNAPSHOT } from "./earlier.ts";
import { mayHaveCaught } from "./handlers.ts";
import { type Findings, type Found, type Look, type RowChange, type TableAccess, TableSearch } from "./search.ts";
import { isCountable, mayHaveRunDdl, otherStorage, schemaChanges } from "./uncounted.ts";
import { type Meanwhile, meanwhile } from "./versions.ts";

/** To be sent just before the writes. The first gives the Baseline. */
export const BEGIN_OBSERVING = [BASELINE, KEEP_SNAPSHOT] as const;

/** Rows that were counted, but that the role can't read or that weren't found in time. */
export interface Unseen {
  readonly table: string;
  readonly operation: Operation;
  readonly count: number;
}

export interface Observation {
  readonly changes: readonly RowChange[];
  readonly unseen: readonly Unseen[];
  /** The definitions of the tables whose rows were read. */
  readonly tables?: readonly TableInfo[];
  /** Clauses that name what was written without a count. */
  readonly uncounted: readonly string[];
  /** The tables of extensions in which rows were changed or removed that the plan doesn't list. */
  readonly managed: readonly string[];
  /** Set if another session may have written a row just before we did. Holds those of its rows that can be locked. */
  readonly contended?: readonly RowChange[];
}

/** What the caller knows of the writes. It only saves scans. */
interface Clues {
  readonly planned: readonly AnyDelta[];
  readonly places: readonly Pick<DeltaRow, "leaf" | "ctid">[];
}

interface WrittenTable {
  readonly name: Name;
  /** Absent if the server keeps none. */
  readonly counts?: Counts;
  /** Absent if the role can't read its rows, or they are too many. */
  readonly search?: TableSearch;
}

/** Past the planned rows, so many versions of one table's rows are read. */
const MAX_FURTHER_ROWS = 100_000;
const SCAN_BUDGET_MS = 3000;
const ACCESS = accessSql.replace(":size", () => RELATION_SIZE);
const MAX_TIES = 4;
/** A feature that is not supported, and a system column that can't be referred to. */
const NO_ROW_VERSIONS = ["0A000", "42P10"];

/** They have to hold while a statement runs, since old versions are read by a query that is only parsed then. */
const SETTINGS = {
  ...EXACT_TEXT,
  row_security: "on",
  // Our queries name every access path that they mean, and an apply may have turned joins off.
  enable_seqscan: "off",
  enable_hashjoin: "on",
};
const ENTER: readonly Statement[] = [{ sql: "savepoint afpsql_observing" }, setLocally(SETTINGS)];
const LEAVE: readonly Statement[] = [{ sql: "rollback to afpsql_observing" }, { sql: "release afpsql_observing" }];

export class WriteObserver {
  readonly #tables = new Map<string, TableInfo>();
  /** By OID: the counts that aren't those of the writes. */
  readonly #foreign: Map<string, Counts>;
  /** By OID. */
  readonly #findings = new Map<string, Findings>();
  #latest: readonly TableTally[] = [];

  constructor(
    readonly tx: TransactionScope,
    readonly server: SourceServer,
    readonly baseline: Baseline,
  ) {
    this.#foreign = new Map(Object.entries(baseline.counts ?? {}));
  }

  /** What a reply to TALLY says of the writes. */
  tallies(reply: Reply): readonly TableTally[] {
    this.#latest = rowsOf<TableTally>(reply)
      .map((tally) => ({ ...tally, ...difference(tally, this.#foreign.get(tally.oid)) }))
      .filter((tally) => tally.isLocked || totalOf(tally) > 0);
    return this.#latest;
  }

  /** All that this reply to TALLY adds to the one before has been rolled back. */
  discount(reply: Reply): void {
    const kept = new Map(this.#latest.map((tally) => [tally.oid, tally]));
    for (const tally of rowsOf<TableTally>(reply)) this.#foreign.set(tally.oid, difference(tally, kept.get(tally.oid)));
  }

  /** The tables that may have new or ended rows. Without counters, a lock is the only sign. */
  written(tallies: readonly TableTally[]): TableTally[] {
    return tallies.filter((tally) => isCountable(tally) && (!this.baseline.isCounting || totalOf(tally) > 0));
  }

  hasUncounted(tallies: readonly TableTally[]): boolean {
    return otherStorage(tallies).length > 0 || mayHaveRunDdl(tallies, this.baseline);
  }

  async observe(tallies: readonly TableTally[], clues: Clues): Promise<Observation> {
    const { tx, baseline } = this;
    const written = this.written(tallies);
    const opening = [...ENTER, printingAs(this.server), meanwhile(baseline)];
    const access = { sql: ACCESS, params: [arrayText(written.map(({ oid }) => oid))], screenedAs: "" };
    const [ended, accesses] = (await tx.send([...opening, access])).slice(-2) as [Reply, Reply];
    const ddl = mayHaveRunDdl(tallies, baseline) ? await schemaChanges(tx, tallies) : [];
    const tables = await this.#writtenTables(tallies, rowsOf<TableAccess>(accesses), clues);
    const searches = tables.flatMap(({ search }) => search ?? []);
    await this.#search(searches, clues).catch((error) => {
      // Storage that an extension manages may refuse to show its row versions. The rows are then unseen.
      if (!(error instanceof SqlError && NO_ROW_VERSIONS.includes(error.fields.sqlstate))) throw error;
    });
    await tx.send(LEAVE);

    const since = await this.#withoutOthersAborts(rowsOf<Meanwhile>(ended)[0] as Meanwhile, searches);
    const results = tables.map(({ name, counts, search }) => {
      const unread: Found = { changes: [], isComplete: false, unseen: counts };
      return { name, search, ...(search?.result(since) ?? unread) };
    });
    const uncountable = results
      .filter(({ isComplete, unseen }) => !isComplete && !unseen)
      .map(({ name }) => `it writes to ${shown(name)}, and track_counts is off`);
    const raced = results.filter(({ isRaced }) => isRaced);
    const lockable = raced.flatMap(({ search }) => (search?.storage.mayLock ? search.current : []));
    return {
      changes: results.flatMap(({ changes }) => changes),
      unseen: unseenOf(results),
      tables: [...this.#tables.values()],
      uncounted: [...new Set([...otherStorage(tallies), ...ddl, ...uncountable])],
      managed: results.flatMap(({ name, search, changes }) => {
        const isUnplanned =
          search?.storage.isManaged && !clues.planned.some(({ table }) => table.oid === search.storage.table.oid);
        return isUnplanned && changes.some(({ before }) => before) ? shown(name) : [];
      }),
      contended: raced.length > 0 ? lockable : undefined,
    };
  }

  /** On a busy server some transaction always aborts. Whether it can have been ours is asked only where that matters. */
  async #withoutOthersAborts(since: Meanwhile, searches: readonly TableSearch[]): Promise<Meanwhile> {
    const matters = since.anyAborted && searches.some((search) => search.result(since).isRaced);
    return matters ? { ...since, anyAborted: await mayHaveCaught(this.tx) } : since;
  }

  async #writtenTables(
    tallies: readonly TableTally[],
    accesses: readonly TableAccess[],
    clues: Clues,
  ): Promise<WrittenTable[]> {
    const missing = accesses.flatMap(({ through }) => (through && !this.#tables.has(through) ? through : []));
    const replies = missing.length > 0 ? await this.tx.send([tablesStatement([...new Set(missing)])]) : [];
    for (const table of replies.flatMap((reply) => rowsOf<TableInfo>(reply))) this.#tables.set(table.oid, table);

    const limit = 2 * countRows(clues.planned) + MAX_FURTHER_ROWS;
    const tallyOf = new Map(tallies.map((tally) => [tally.oid, tally]));
    return accesses.map((access) => {
      const counts = this.baseline.isCounting ? tallyOf.get(access.oid) : undefined;
      // A child by inheritance goes by the name of the table through which it was written.
      const name = rootOf(access.lineage.map((oid) => tallyOf.get(oid)).find(Boolean) as TableTally);
      const table = this.#tables.get(access.through ?? "");
      if (!table || (counts && totalOf(counts) > limit)) return { name, counts };
      const storage = {
        ...access,
        table: { ...relationOf(table), root: name },
        abridged: abridgeable(table, counts, clues),
      };
      const findings = this.#findings.get(access.oid) ?? { made: new Set(), keptInserts: 0 };
      this.#findings.set(access.oid, findings);
      return { name, counts, search: new TableSearch(storage, table.foreignKeys, counts, this.baseline, findings) };
    });
  }

  /** From the cheapest guess to a scan, for as long as rows are missing. */
  async #search(searches: readonly TableSearch[], { planned, places }: Clues): Promise<void> {
    const open = (): TableSearch[] => searches.filter(({ isOver }) => !isOver);
    const found = (): number => searches.reduce((sum, { images }) => sum + images.length, 0);
    const known = groupedBy([...planned.flatMap(({ rows }) => rows), ...places], ({ leaf }) => leaf);
    const ctidsIn = ({ storage }: TableSearch): string[] =>
      (known.get(storage.oid) ?? []).flatMap(({ ctid }) => ctid ?? []);
    await this.#send(open().map((search) => search.near(ctidsIn(search))));

    for (let round = 0, earlier = -1; round < MAX_TIES && found() > earlier; round++) {
      earlier = found();
      await this.#send(open().map((search) => search.tied(searches, planned)));
    }
    const deadline = performance.now() + SCAN_BUDGET_MS;
    while (open().length > 0 && performance.now() < deadline) await this.#send(open().map((search) => search.scan()));
    await this.#send(searches.flatMap((search) => search.inFull() ?? []));
  }

  async #send(looks: readonly Look[]): Promise<void> {
    // They give only rows that the user's statement wrote, so a profile's check of that statement covers them.
    const statements = looks.flatMap((look) => look.statements.map((each) => ({ ...each, screenedAs: "" })));
    const replies = statements.length > 0 ? await this.tx.send(statements) : [];
    for (const look of looks) look.take(replies.splice(0, look.statements.length));
  }
}

/** Where rows were only updated, a long value that the plan doesn't write need only be known to be the same. */
function abridgeable(table: TableInfo, counts: Counts | undefined, { planned }: Clues): string[] {
  if (!counts || counts.inserted + counts.deleted > 0) return [];
  const needed = [
    ...identityColumns(table),
    labelOf(table, []),
    ...planned.flatMap(({ columns, deferred }) => [...columns, ...deferred]),
  ];
  const referring = table.foreignKeys.flatMap(({ child, parent }) => [...child.columns, ...parent.columns]);
  return columnNames(table.columns).filter((name) => !needed.includes(name) && !referring.includes(name));
}

function unseenOf(results: readonly { readonly name: Name; readonly unseen?: Counts }[]): Unseen[] {
  return [...groupedBy(results, ({ name }) => shown(name))].flatMap(([table, group]) =>
    OPERATIONS.map((operation) => ({
      table,
      operation,
      count: group.reduce((sum, { unseen }) => sum + (unseen?.[COUNTER[operation]] ?? 0), 0),
    })).filter(({ count }) => count > 0),
  );
}
