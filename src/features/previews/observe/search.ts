// The search of one table for the rows that the counters say were written to it.
import { type Reply, rowsOf, type Statement } from "../../../db/statement.ts";
import { OPERATIONS, type Operation } from "../../../protocol/effect.ts";
import { type AnyDelta, newValue } from "../changes/delta.ts";
import type { Cell, Name } from "../queries/sql-text.ts";
import { columnNames, columnOf, type ForeignKeyInfo, type Relation } from "../tables/table.ts";
import { type Baseline, type Counts, difference, totalOf } from "./counters.ts";
import { at, inBlocks, matching, type Term, withHighestKeys } from "./places.ts";
import { type Image, isAbridged, type Meanwhile, newVersions, oldVersions, type Storage } from "./versions.ts";

/** A row as it was and as it is. One that came and went within the transaction has no change. */
export interface RowChange {
  readonly table: Relation;
  readonly before?: Image;
  readonly after?: Image;
}

export const operationOf = ({ before, after }: RowChange): Operation =>
  !before ? "insert" : after ? "update" : "delete";

export function cellReader(table: Relation, column: string): (image: Image) => Cell {
  const place = columnNames(table.columns).indexOf(column);
  return ({ cells }) => cells[place] ?? null;
}

/** A row of access.sql. */
export interface TableAccess extends Name {
  readonly oid: string;
  readonly blocks: number;
  readonly isDirect: boolean;
  /** The table to read its rows as: its partition root, itself or a parent. Null if the role may read none. */
  readonly through: string | null;
  /** The OIDs of its ancestors from the top, and then its own. */
  readonly lineage: readonly string[];
  readonly mayLock: boolean;
  readonly isSecured: boolean;
  /** It is part of an extension. */
  readonly isManaged: boolean;
}

/** One round trip's share of a search. */
export interface Look {
  readonly statements: readonly Statement[];
  take(replies: readonly Reply[]): void;
}

/** What earlier searches of a table found out in this transaction. Each adds to it. */
export interface Findings {
  /** The places of the new versions. */
  readonly made: Set<string>;
  /** So many of the counted inserts are known not to have been rolled back. */
  keptInserts: number;
}

const TAIL_BLOCKS = 64;
const SCAN_BLOCKS = 8192;
/** Other sessions add keys too. */
const SPARE_KEYS = 200;

export class TableSearch {
  readonly #old = new Map<string, Image>();
  readonly #new = new Map<string, Image>();
  /** Every block from this one on has been read. */
  #scannedFrom: number;
  #isTooLarge = false;
  #hasLooked = false;

  /** `counts` is absent if the server keeps none. */
  constructor(
    readonly storage: Storage & TableAccess,
    readonly foreignKeys: readonly ForeignKeyInfo[],
    readonly counts: Counts | undefined,
    readonly baseline: Baseline,
    readonly earlier: Findings,
  ) {
    this.#scannedFrom = storage.blocks + 1;
  }

  get images(): Image[] {
    return [...this.#old.values(), ...this.#new.values()];
  }

  /** The rows as they are now, whatever they were before. */
  get current(): RowChange[] {
    return [...this.#new.values()].map((after) => ({ table: this.storage.table, after }));
  }

  /** Every version that was counted has been found. */
  get #addsUp(): boolean {
    const { counts } = this;
    if (!counts) return false;
    // A version that we made and then ended was counted both ways, and is in neither snapshot.
    const passing = this.#hasLooked ? [...this.earlier.made].filter((ctid) => !this.#new.has(ctid)).length : 0;
    const { inserted, updated, deleted } = counts;
    return this.#new.size + passing === inserted + updated && this.#old.size + passing === updated + deleted;
  }

  get isOver(): boolean {
    return this.#addsUp || this.#scannedFrom === 0 || this.#isTooLarge;
  }

  /** Looks at places that the caller knows of, and where new rows mostly go. */
  near(ctids: readonly string[]): Look {
    const { inserted = 0 } = this.counts ?? {};
    const highest = inserted > 0 ? withHighestKeys(this.storage, inserted + SPARE_KEYS) : [];
    const from = Math.max(this.storage.blocks - TAIL_BLOCKS, 0);
    return this.#look([...at([...ctids, ...this.earlier.made]), ...highest, inBlocks(from)], from);
  }

  /** Looks at rows that share a key with one that was found or planned, or that a foreign key ties to one. */
  tied(searches: readonly TableSearch[], planned: readonly AnyDelta[]): Look {
    const { storage } = this;
    const { table } = storage;
    const byKey = (cellsOf: (column: string) => Cell[]): Term[] =>
      table.key.map((part) => ({ ...part, type: columnOf(table, part.column).plain, cells: cellsOf(part.column) }));
    const keys = [
      byKey((column) => this.images.map(cellReader(table, column))),
      ...planned.map((delta) =>
        byKey((column) => delta.rows.filter(({ into }) => into === storage.oid).map(newValue(delta, column))),
      ),
      ...this.foreignKeys.flatMap((key) => searches.flatMap((other) => this.#termsOf(key, other))),
    ];
    const successors = [...this.#old.values()].flatMap(({ successor }) => successor ?? []);
    return this.#look([...at(successors), ...keys.flatMap((terms) => matching(storage, terms))]);
  }

  /** Reads the next stretch of the table, from its end backwards. */
  scan(): Look {
    const from = Math.max(this.#scannedFrom - SCAN_BLOCKS, 0);
    return this.#look([inBlocks(from, this.#scannedFrom)], from);
  }

  /** Reads the rows again, if a value that was read only as its hash has changed. */
  inFull(): Look | undefined {
    const { storage } = this;
    const changes = this.#paired();
    const hasChanged = (name: string): boolean => {
      const read = cellReader(storage.table, name);
      return changes.some(({ before, after }) => {
        const cells = [before && read(before), after && read(after)];
        return cells[0] !== cells[1] && cells.some(isAbridged);
      });
    };
    const abridged = storage.abridged.filter((name) => !hasChanged(name));
    if (abridged.length === storage.abridged.length) return undefined;
    const places = at(this.images.map(({ ctid }) => ctid));
    this.#old.clear();
    this.#new.clear();
    return this.#look(places, this.#scannedFrom, { ...storage, abridged });
  }

  #termsOf({ parent, child, operators }: ForeignKeyInfo, other: TableSearch): Term[][] {
    const { table, oid } = other.storage;
    return [[child, parent] as const, [parent, child] as const]
      .filter(([here, there]) => here.leaves.includes(this.storage.oid) && there.leaves.includes(oid))
      .map(([here, there]) =>
        there.columns.map((column, n) => ({
          column: here.columns[n] as string,
          operator: operators[n] as Name,
          isReversed: here === child,
          type: columnOf(table, column).plain,
          cells: other.images.map(cellReader(table, column)),
        })),
      );
  }

  #look(places: readonly string[], scannedFrom = this.#scannedFrom, storage = this.storage): Look {
    const { counts, baseline } = this;
    const wants = (found: ReadonlyMap<string, Image>, counter: keyof Counts): boolean =>
      places.length > 0 && (!counts || found.size < counts.updated + counts[counter]);
    const made = wants(this.#new, "inserted") ? [newVersions(storage, places, baseline)] : [];
    const ended = wants(this.#old, "deleted") ? oldVersions(storage, places, baseline) : [];
    const keep = (found: Map<string, Image>, reply: Reply): void => {
      this.#isTooLarge ||= reply.cappedBy !== undefined;
      for (const image of reply.cappedBy ? [] : rowsOf<Image>(reply)) found.set(image.ctid, image);
    };
    return {
      statements: [...made, ...ended],
      take: (replies) => {
        if (made.length > 0) keep(this.#new, replies[0] as Reply);
        if (ended.length > 0) keep(this.#old, replies.at(-1) as Reply);
        this.#scannedFrom = scannedFrom;
        this.#hasLooked = true;
        for (const ctid of this.#new.keys()) this.earlier.made.add(ctid);
        if (counts && this.#addsUp) this.earlier.keptInserts = counts.inserted;
      },
    };
  }

  /** Pairs each old version with the one that replaced it. */
  #paired(): RowChange[] {
    const { table } = this.storage;
    const readers = table.key.map(({ column }) => cellReader(table, column));
    const keyOf = (image: Image): string => JSON.stringify(readers.map((read) => read(image)));
    const unpaired = new Map(this.#new);
    const pairsByKey = !this.storage.isDirect && readers.length > 0;
    const byKey = new Map(pairsByKey ? [...unpaired.values()].map((image) => [keyOf(image), image.ctid]) : []);
    const existing = [...this.#old.values()].flatMap((before): RowChange[] => {
      const place = before.successor ?? byKey.get(keyOf(before)) ?? before.ctid;
      const after = unpaired.get(place);
      unpaired.delete(place);
      // An update whose result wasn't found must not pass for a delete.
      return after || place === before.ctid ? [{ table, before, after }] : [];
    });
    return [...existing, ...[...unpaired.values()].map((after) => ({ table, after }))];
  }

  result(since: Meanwhile): Found {
    const { counts, storage, baseline } = this;
    const changes = this.#paired();
    const found = countsOf(changes);
    if (this.#addsUp) return { changes, isComplete: true };

    const sawAll = this.#scannedFrom === 0 && !this.#isTooLarge && !storage.isSecured;
    // A version that another session committed after the baseline, and that we then ended, is in neither snapshot.
    const mayHaveMissed = since.anyCommitted && !baseline.isIsolated && !this.#rulesOutRace(found, since);
    if (sawAll && !mayHaveMissed) return { changes, isComplete: true };

    const isRaced = mayHaveMissed && !storage.isSecured && !this.#isTooLarge;
    // Unless every new row was counted as an insert, any of them may be an update whose old version is missing.
    const certain = changes.filter(({ before }) => before || counts?.updated === found.updated);
    const seen = countsOf(certain);
    const unseen = counts && difference(counts, seen);
    return { changes: certain, isComplete: unseen !== undefined && totalOf(unseen) === 0, unseen, isRaced };
  }

  /** A missed version shows as a delete that wasn't found, or as an update that looks like an insert. */
  #rulesOutRace(found: Counts, { anyAborted }: Meanwhile): boolean {
    const { counts } = this;
    if (!counts) return false;
    const couldHide = counts.deleted > found.deleted || (counts.updated > found.updated && found.inserted > 0);
    const balances = found.inserted - found.deleted === counts.inserted - counts.deleted;
    // An insert that was rolled back would make up for it.
    return !couldHide || (balances && !(anyAborted && counts.inserted > this.earlier.keptInserts));
  }
}

export interface Found {
  readonly changes: readonly RowChange[];
  readonly isComplete: boolean;
  /** At most so many rows are missing. Absent if there are no counts to tell by. */
  readonly unseen?: Counts;
  /** Another session may have written one of the rows just before we did. */
  readonly isRaced?: boolean;
}

function countsOf(changes: readonly RowChange[]): Counts {
  const [inserted = 0, updated = 0, deleted = 0] = OPERATIONS.map(
    (operation) => changes.filter((change) => operationOf(change) === operation).length,
  );
  return { inserted, updated, deleted };
}
