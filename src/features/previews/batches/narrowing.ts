// What the ways of leaving rows out of a batch have in common.
import { Failure, SqlError } from "../../../protocol/errors.ts";

/** The data no longer allows the write. Any other error would stop every row alike. */
function isOfRows(error: unknown): boolean {
  if (error instanceof SqlError) return error.fields.sqlstate.startsWith("23");
  return error instanceof Failure && error.code === "state_changed";
}

type Attempt<Row, T> = (rows: readonly Row[]) => Promise<T | undefined>;

export const unlessChanged = <T>(result: Promise<T>): Promise<T | undefined> =>
  result.catch((error) => (isOfRows(error) ? undefined : Promise.reject(error)));

/** The result for all the rows but those that spoil it, which are found by halving. Undefined if none is left. */
export async function withoutSpoilers<Row, T>(rows: readonly Row[], attempt: Attempt<Row, T>): Promise<T | undefined> {
  const tryOn: Attempt<Row, T> = async (some) => (some.length > 0 ? unlessChanged(attempt(some)) : undefined);
  const soundOf = async (spoilt: readonly Row[]): Promise<Row[]> => {
    const middle = Math.floor(spoilt.length / 2);
    const sound: (readonly Row[])[] = [];
    for (const half of middle > 0 ? [spoilt.slice(0, middle), spoilt.slice(middle)] : []) {
      sound.push((await tryOn(half)) ? half : await soundOf(half));
    }
    return sound.flat();
  };
  return (await tryOn(rows)) ?? tryOn(await soundOf(rows));
}
