// What each of the sources in sources.ts gives.

export interface Named {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  /** Its schema is on the session's search path, and nothing before it there hides it. */
  readonly isVisible: boolean;
  readonly mayBeOnPath: boolean;
}

interface Changeable {
  /** Another session has changed it, and this transaction's snapshot shows it as it was. */
  readonly isOutdated: boolean | null;
}

interface Rule extends Changeable {
  readonly relation: string;
  readonly name: string;
  readonly isView: boolean;
  /** The role whose row-level policies hold for what it reads; null for the invoker. */
  readonly runsAs: number | null;
}

interface RowPolicy extends Changeable {
  readonly relation: string;
  readonly name: string;
  readonly isForReads: boolean;
  readonly bindsSession: boolean;
  /** The table's owner, unless the policy holds for the owner too. */
  readonly exempt: number | null;
}

export interface Routine extends Changeable {
  readonly oid: number;
  readonly schema: string;
  readonly name: string;
  readonly language: string;
  readonly extension: string | null;
  readonly isVolatile: boolean;
  readonly isImmutable: boolean;
  readonly isAggregate: boolean;
  /** In hexadecimal, since a SQL_ASCII database can hold any bytes. */
  readonly source: string;
  /** The built-in function that it is another name for. */
  readonly aliasOf: string | null;
  readonly minArguments: number;
  readonly maxArguments: number | null;
  /** Of all its arguments. One without a name has an empty one. */
  readonly argumentNames: readonly string[];
  readonly takesRow: boolean;
  readonly types: readonly number[];
  /** Its own `SET search_path`. */
  readonly searchPath: string | null;
  readonly changesRole: boolean;
  /** It has a SET clause for a custom setting. */
  readonly setsCustom: boolean;
}

export interface Operator extends Named {
  /** Of the left and the right operand: a type that only a value of that very type can be passed as, or null. */
  readonly needs: readonly (number | null)[];
  readonly types: readonly number[];
}

export interface Cast {
  readonly source: number;
  readonly target: number;
  readonly sourceName: string;
  readonly targetName: string;
  readonly isExplicit: boolean;
}

export interface Rows {
  readRelation: Named;
  writtenRelation: Named;
  relation: Named;
  functionName: Named;
  anyFunctionName: Named;
  operatorName: Operator;
  typeName: Named;
  rule: Rule;
  policy: RowPolicy;
  default: { readonly column: string };
  folded: { readonly label: string };
  foreign: { readonly relation: string; readonly runsProgram: boolean };
  child: { readonly oid: number };
  column: { readonly name: string; readonly type: number };
  function: Routine;
  operator: Operator;
  type: { readonly isDomain: boolean; readonly parts: readonly number[] };
  cast: Cast;
  domainCheck: { readonly type: number; readonly name: string };
  preparedStatement: { readonly sql: string };
  cursor: { readonly sql: string };
  newer: { readonly name: string };
}

export type SourceName = keyof Rows;
