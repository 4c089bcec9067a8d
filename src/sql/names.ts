import { unquotedIdent } from "./quote.ts";

export interface NameReading {
  readonly database?: string;
  readonly schema?: string;
  readonly name: string;
}

const QUOTED = `"(?:[^"]|"")+"`;
const PART = `(${QUOTED}|[^".]+)`;
const GIVEN_NAME = new RegExp(`^(?:(?:${PART}\\.)?${PART}\\.)?${PART}$`);
const IDENTIFIER = `${QUOTED}|[a-z_\\x80-\\uffff][\\w$\\x80-\\uffff]*`;
const DOTTED_NAME = new RegExp(`^(?:${IDENTIFIER})(?:\\s*\\.\\s*(?:${IDENTIFIER})){0,3}`, "i");

const unquoted = (part: string): string => (part[0] === '"' ? unquotedIdent(part) : part);
const folded = (part: string): string =>
  part[0] === '"' ? unquoted(part) : part.trim().replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/**
 * What `[[DATABASE.]SCHEMA.]NAME` may mean, the likeliest first: as it is spelled, then as SQL would fold it, and last
 * with its dots and quotes taken as part of a name. So both a name from a listing and one from a query find their table.
 */
export function readingsOf(text: string): [NameReading, ...NameReading[]] {
  const [, database, schema, name = text] = GIVEN_NAME.exec(text) ?? [];
  const read = (as: (part: string) => string): NameReading => ({
    database: database && as(database),
    schema: schema && as(schema),
    name: as(name),
  });
  const dots = [...text.matchAll(/\./g)];
  return [
    read(unquoted),
    read(folded),
    ...dots.map(({ index }) => ({ schema: text.slice(0, index), name: text.slice(index + 1) })),
    { name: text },
  ];
}

/** The parts of the dotted name that some SQL starts with, as the server reads them. */
export function leadingName(sql: string): string[] {
  return (DOTTED_NAME.exec(sql)?.[0].match(new RegExp(IDENTIFIER, "gi")) ?? []).map(folded);
}

/** The same, if the text is nothing but a name, and none so long that the server would shorten it. */
export function wholeName(text: string): string[] | undefined {
  const parts = DOTTED_NAME.exec(text)?.[0] === text ? leadingName(text) : undefined;
  return parts?.every((part) => Buffer.byteLength(part) < 64) ? parts : undefined;
}
