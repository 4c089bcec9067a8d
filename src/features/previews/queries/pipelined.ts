import type { Reply, Statement } from "../../../db/statement.ts";

/** Statements to send along with others, and how to read their replies. */
export interface PipelinedQuery<T> {
  readonly statements: readonly Statement[];
  answer(replies: readonly Reply[]): T;
}
