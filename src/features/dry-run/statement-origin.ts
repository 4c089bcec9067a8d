/** A statement of a dry run. */
export interface StatementOrigin {
  /** Rises through all the files. */
  readonly order: number;
  /** As `file:line`. */
  readonly place: string;
}
