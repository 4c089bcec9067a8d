// The foreign keys that names and types suggest, for columns that declare none.
import type { JoinKey, JoinTable } from "./join-paths.ts";

export interface KeyColumn {
  readonly table: JoinTable;
  readonly schema: string;
  readonly table_name: string;
  readonly name: string;
  readonly quoted: string;
  /** The same for types that compare with each other, such as integer and bigint. */
  readonly type: string;
  readonly nullable: boolean;
  readonly is_unique: boolean;
  readonly is_primary: boolean;
}

/** Alone, these don't say whose key they are. */
const BARE = /^(id|uuid|guid|key|code|no|number|name|slug)$/;

const wordsIn = (name: string): string[] =>
  name
    .replace(/(\p{Ll}|\d)(\p{Lu})/gu, "$1_$2")
    .toLowerCase()
    .split(/[_\s]+/);

/** `billing_customer_id`, then `customer_id`, then `id`, without their separators. */
const endingsOf = (name: string): string[] => wordsIn(name).map((_, index, words) => words.slice(index).join(""));

/** Every way to undo an English plural. A wrong one matches no column. */
function singularsOf(name: string): string[] {
  const rules = [/s$/, /es$/].map((ending) => name.replace(ending, ""));
  return [name, ...rules, name.replace(/ies$/, "y"), name.replace(/people$/, "person"), name.replace(/ren$/, "")];
}

/** What a column that points at this key would be called. A name that leaves out the table's prefix ranks lower. */
function namesFor({ table_name, name }: KeyColumn): [name: string, rank: number][] {
  const key = wordsIn(name).join("");
  const byTable = endingsOf(table_name).flatMap((ending, rank) =>
    singularsOf(ending).flatMap((table): [string, number][] => {
      const endings = BARE.test(key) ? [key, "id"] : key.startsWith(table) ? [key.slice(table.length)] : [key, "id"];
      return endings.map((each) => [table + each, rank]);
    }),
  );
  return BARE.test(key) ? byTable : [...byTable, [key, 100]];
}

export function likelyKeys(columns: readonly KeyColumn[], declared: readonly JoinKey[]): JoinKey[] {
  const keyed = new Set(columns.filter(({ is_primary }) => is_primary).map(({ table }) => table.oid));
  const isTarget = ({ is_primary, table, name, table_name }: KeyColumn): boolean => {
    const own = ["", ...singularsOf(wordsIn(table_name).join(""))].map((prefix) => `${prefix}id`);
    return keyed.has(table.oid) ? is_primary : own.includes(wordsIn(name).join(""));
  };
  const targets = new Map<string, { parent: KeyColumn; rank: number }[]>();
  for (const parent of columns.filter(isTarget)) {
    for (const [name, rank] of namesFor(parent)) {
      const id = `${parent.type} ${name}`;
      if (!targets.get(id)?.push({ parent, rank })) targets.set(id, [{ parent, rank }]);
    }
  }

  const hasKey = new Set(declared.flatMap(({ child, columns: own }) => own.map((name) => `${child.oid} ${name}`)));
  return columns.flatMap((child) => {
    if (hasKey.has(`${child.table.oid} ${child.quoted}`)) return [];
    const isTree = wordsIn(child.name).join("") === "parentid";
    const named = endingsOf(child.name).flatMap((ending) => [targets.get(`${child.type} ${ending}`) ?? []]);
    const matches = named.find((found) => found.length > 0) ?? [];
    const own = isTree && matches.length === 0 ? columns.filter((each) => each.table.oid === child.table.oid) : [];
    const parent = own.find((each) => isTarget(each) && each.type === child.type) ?? nearest(child, matches);
    if (!parent || parent === child) return [];
    const { table, quoted, nullable, is_unique: unique } = child;
    const pair = { columns: [quoted], referenced: [parent.quoted], operators: ["="] };
    return [{ child: table, parent: parent.table, ...pair, nullable, unique, isGuess: true }];
  });
}

/** The best match, by schema and then by rank. A tie is no guess. */
function nearest(child: KeyColumn, matches: readonly { parent: KeyColumn; rank: number }[]): KeyColumn | undefined {
  const distance = ({ parent, rank }: (typeof matches)[number]): number =>
    rank + (parent.schema === child.schema ? 0 : 0.5);
  const least = matches.reduce((best, match) => Math.min(best, distance(match)), Infinity);
  const [parent, rival] = new Set(matches.filter((match) => distance(match) === least).map((match) => match.parent));
  return rival ? undefined : parent;
}
