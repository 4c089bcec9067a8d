// Brings a record of an earlier format up to date as it is read. Its file stays as it was written.
import type { Kind } from "../../core/store.ts";

type Fields = Readonly<Record<string, unknown>>;
type Migration = Readonly<Partial<Record<Kind, (body: Fields) => Fields>>>;

function serverFrom1(server: unknown): Fields {
  const { database, ...rest } = server as Fields;
  const [cluster, oid] = String(database).split("/");
  return { cluster, oid, ...rest };
}

const FROM_1: Migration = {
  proposal({ plan, ...body }) {
    const { server, ...step } = plan as Fields;
    return { ...body, terms: {}, server: serverFrom1(server), steps: [{ ...step, method: "rows", stamps: [] }] };
  },
  receipt: (body) => ({ ...body, server: serverFrom1(body.server) }),
};

/** The first takes format 1 to format 2. */
const MIGRATIONS: readonly Migration[] = [FROM_1];

export function migrated(kind: Kind, format: number, body: Fields): Fields {
  return MIGRATIONS.slice(format - 1).reduce((older, migration) => migration[kind]?.(older) ?? older, body);
}
