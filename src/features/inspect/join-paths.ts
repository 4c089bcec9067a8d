// The shortest foreign-key paths between two tables, written as JOIN clauses.

export interface JoinTable {
  readonly oid: string;
  /** Its name as the session would write it, and the last part of that. Both are quoted where SQL needs it. */
  readonly path: string;
  readonly alias: string;
  /** For a partition, the table whose keys it shares. */
  readonly root?: string | null;
}

export interface JoinKey {
  readonly child: JoinTable;
  readonly parent: JoinTable;
  readonly columns: readonly string[];
  readonly referenced: readonly string[];
  /** `=` for each pair of columns, or `&&` for a PERIOD. */
  readonly operators: readonly string[];
  readonly nullable: boolean;
  /** No two rows of the child have the same values in these columns. */
  readonly unique: boolean;
  /** It is not declared: names and types suggest it. */
  readonly isGuess?: boolean;
}

interface JoinPath {
  readonly steps: number;
  readonly multiplies_at: readonly string[];
  readonly sql: string;
  readonly guessed: boolean;
}

interface Step {
  readonly key: JoinKey;
  readonly toParent: boolean;
  readonly table: JoinTable;
  readonly multiplies: boolean;
}

/** A path as its last step and the path before that, so that paths share their beginnings. */
interface Route {
  readonly step?: Step;
  readonly before?: Route;
  readonly cost: number;
}

/** Their number can grow exponentially with their length. */
export const MAX_PATHS = 20;

/** Up to one more than MAX_PATHS. Those that guess least, and then multiply rows least, come first. */
export function joinPaths(keys: readonly JoinKey[], from: JoinTable, to: JoinTable): JoinPath[] {
  return shortestRoutes(stepsByTable(keys), identities(from), identities(to)).map((route) => written(route, from, to));
}

const identities = ({ oid, root }: JoinTable): string[] => (root && root !== oid ? [oid, root] : [oid]);

function stepsByTable(keys: readonly JoinKey[]): Map<string, Step[]> {
  const steps = new Map<string, Step[]>();
  for (const key of keys) {
    const overlaps = key.operators.includes("&&");
    append(steps, key.child.oid, { key, toParent: true, table: key.parent, multiplies: overlaps });
    append(steps, key.parent.oid, { key, toParent: false, table: key.child, multiplies: overlaps || !key.unique });
  }
  return steps;
}

function append<T>(lists: Map<string, T[]>, name: string, item: T): void {
  if (!lists.get(name)?.push(item)) lists.set(name, [item]);
}

/** Going up to a parent and down again pairs rows that merely share that parent, which is less often what is meant. */
function costOf(step: Step, previous?: Step): number {
  const doubt = step.key.isGuess ? 100 : 0;
  if (!step.multiplies) return doubt;
  return doubt + (previous?.toParent ? 1.01 : 1);
}

const best = (routes: readonly Route[]): Route[] => routes.toSorted((a, b) => a.cost - b.cost).slice(0, MAX_PATHS + 1);

/** Breadth first. A table reaches itself only by a key of its own. */
function shortestRoutes(steps: Map<string, Step[]>, starts: readonly string[], goals: readonly string[]): Route[] {
  const isSelfJoin = goals.some((oid) => starts.includes(oid));
  const seen = new Set(isSelfJoin ? [] : starts);
  let level = new Map<string, Route[]>(starts.map((oid) => [oid, [{ cost: 0 }]]));
  while (level.size > 0) {
    const next = new Map<string, Route[]>();
    for (const [oid, arrivals] of level) {
      const routes = best(arrivals);
      for (const step of steps.get(oid) ?? []) {
        if (seen.has(step.table.oid)) continue;
        for (const before of routes) {
          append(next, step.table.oid, {
            step,
            before,
            cost: before.cost + costOf(step, before.step),
          });
        }
      }
    }
    const found = goals.flatMap((oid) => next.get(oid) ?? []);
    if (found.length > 0 || isSelfJoin) return best(found);
    for (const oid of next.keys()) seen.add(oid);
    level = next;
  }
  return [];
}

const GUESS = " /* a guess: no foreign key is declared */";

function written(route: Route, from: JoinTable, to: JoinTable): JoinPath {
  const steps: Step[] = [];
  for (let at: Route | undefined = route; at?.step; at = at.before) steps.push(at.step);
  steps.reverse();

  const taken = new Set([from.alias]);
  const clauses = [`FROM ${from.path}`];
  const multiplies_at: string[] = [];
  let previous = from.alias;
  for (const step of steps) {
    const table = step === route.step ? to : step.table;
    let alias = table.alias;
    for (let number = 2; taken.has(alias); number++) alias = `t${number}`;
    taken.add(alias);
    const source = alias === table.alias ? table.path : `${table.path} AS ${alias}`;
    clauses.push(
      `JOIN ${source} ON ${condition(step, alias, previous)}${step.key.isGuess ? GUESS : ""}${remark(step)}`,
    );
    if (step.multiplies) multiplies_at.push(table.path);
    previous = alias;
  }
  return { steps: steps.length, multiplies_at, sql: clauses.join("\n"), guessed: steps.some(({ key }) => key.isGuess) };
}

function condition({ key, toParent }: Step, joined: string, previous: string): string {
  const [own, other] = toParent ? [key.referenced, key.columns] : [key.columns, key.referenced];
  return own
    .map((column, index) => `${joined}.${column} ${key.operators[index]} ${previous}.${other[index]}`)
    .join(" AND ");
}

function remark({ multiplies, toParent, key }: Step): string {
  if (multiplies) return " /* multiplies rows */";
  return toParent && key.nullable ? " /* drops rows whose key is null */" : "";
}
