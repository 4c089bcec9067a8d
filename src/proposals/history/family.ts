// The proposals and receipts that hold the same rows' values, because each was made from another, or by chance.

import type { Store } from "../../core/store.ts";
import { addressKey } from "../target.ts";
import { type Facts, mentioning, readEntries } from "./entries.ts";
import { keyRows, readKeys } from "./keys.ts";

type Link = Pick<Facts, "proposal" | "receipt" | "replaces" | "undoes">;

/** The history knows what the store has pruned, and the store what afpsql 0.7 made. */
async function linksIn(store: Store): Promise<Link[]> {
  const links: Link[] = [];
  const known = new Set<string | undefined>();
  const take = ({ proposal, receipt, replaces, undoes }: Link): false => {
    known.add(proposal).add(receipt);
    if (receipt || replaces || undoes) links.push({ proposal, receipt, replaces, undoes });
    return false;
  };
  for await (const _ of readEntries(store, {}, take));
  const unknown = async (kind: "proposal" | "receipt"): Promise<string[]> =>
    (await store.list(kind)).filter((id) => !known.has(id));
  // Another change's damaged file is no reason to keep this one's values.
  for (const id of await unknown("proposal"))
    take({ ...(await store.get("proposal", id).catch(() => undefined)), proposal: id });
  for (const id of await unknown("receipt")) {
    const record = await store.get("receipt", id).catch(() => undefined);
    if (record) take({ proposal: record.proposal, receipt: id });
  }
  return links;
}

/** Gives the ids of a proposal or receipt's family, its own among them. */
export async function families(store: Store): Promise<(id: string) => Set<string>> {
  const kin = new Map<string, string[]>();
  const tie = (from?: string, to?: string): void => {
    if (from && to) kin.set(from, [...(kin.get(from) ?? []), to]);
  };
  for (const { proposal, receipt, replaces, undoes } of await linksIn(store)) {
    for (const other of [receipt, replaces]) tie(proposal, other);
    for (const other of [receipt, replaces, undoes]) tie(other, proposal);
    // Forgetting an undo that was only proposed leaves its receipt to be undone.
    if (receipt) tie(proposal, undoes);
  }
  return (id) => {
    const family = new Set([id]);
    for (const member of family) for (const other of kin.get(member) ?? []) family.add(other);
    return family;
  };
}

async function sharingKeys(store: Store, family: ReadonlySet<string>): Promise<Set<string>> {
  const rows = new Map<string, Set<string>>();
  for await (const keys of readKeys(store, mentioning(family), ({ proposal }) => family.has(proposal))) {
    const known = rows.get(keys.table) ?? new Set();
    for (const row of keyRows(keys)) if (!row.includes(null)) known.add(row.join("\0"));
    rows.set(keys.table, known);
  }
  const found = new Set<string>();
  for await (const keys of readKeys(store, {}, ({ proposal, table }) => rows.has(table) && !family.has(proposal))) {
    for (const row of keyRows(keys)) if (rows.get(keys.table)?.has(row.join("\0"))) found.add(keys.proposal);
  }
  return found;
}

/** Another proposal that names one of a family's rows. */
interface Neighbour {
  readonly id: string;
  /** It was made before the family wrote that row. */
  readonly isOvertaken: boolean;
}

export async function neighboursOf(store: Store, family: ReadonlySet<string>): Promise<Neighbour[]> {
  const found = await sharingKeys(store, family);
  if (found.size === 0) return [];
  const ids = new Set([...family, ...found]);
  const neighbours: (Neighbour & { readonly address: string })[] = [];
  const addresses = new Set<string>();
  let isOvertaken = false;
  for await (const { facts } of readEntries(store, mentioning(ids), ({ proposal }) => ids.has(proposal))) {
    const { proposal: id, event, target = {} } = facts;
    if (family.has(id)) addresses.add(addressKey(target));
    if (family.has(id) && event === "applied") isOvertaken = true;
    if (found.has(id) && event === "proposed") neighbours.push({ id, isOvertaken, address: addressKey(target) });
  }
  // Another database may have a table and a key of the same names.
  return neighbours.filter(({ address }) => addresses.has(address));
}
