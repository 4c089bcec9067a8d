// PostgreSQL's table locks.

/** From the weakest to the strongest, with what each keeps other sessions from doing. */
const MODES = {
  AccessShareLock: undefined,
  RowShareLock: undefined,
  RowExclusiveLock: undefined,
  ShareUpdateExclusiveLock: undefined,
  ShareLock: "writes",
  ShareRowExclusiveLock: "writes",
  ExclusiveLock: "writes",
  AccessExclusiveLock: "reads and writes",
} as const;

export type LockMode = keyof typeof MODES;

export const LOCK_MODES = Object.keys(MODES) as LockMode[];

export interface RelationLock {
  readonly relation: string;
  /** As in pg_locks: `AccessExclusiveLock`. */
  readonly mode: string;
  /** What other sessions can't do to the relation until the transaction ends. */
  readonly blocks?: "reads and writes" | "writes";
  /** The earlier statement that took it. */
  readonly held_since?: number;
}

export const blockedBy = (mode: LockMode | undefined): RelationLock["blocks"] => mode && MODES[mode];

export const strongestLock = (modes: readonly (string | undefined)[]): LockMode | undefined =>
  LOCK_MODES.findLast((mode) => modes.includes(mode));
