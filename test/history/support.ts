import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { home } from "../support/afpsql.ts";

export const STATE = join(home, ".local/state/afpsql");

export const SHOP = `
  create table customer (id int primary key, email text unique, note text);
  create table orders (id int primary key, customer_id int references customer on delete cascade, status text);
  insert into customer select n, 'person' || n || '@example.com' from generate_series(1, 9) n;
  insert into orders select 100 + n, n, 'open' from generate_series(1, 9) n`;

/** The files in the state folder that hold the text. */
export const filesWith = (text) =>
  readdirSync(STATE, { recursive: true }).filter(
    (name) => statSync(join(STATE, name)).isFile() && readFileSync(join(STATE, name), "utf8").includes(text),
  );

/** A proposal's entries, oldest first. */
export async function entriesOf(shop, { proposal }) {
  const { rows } = await shop.send({ code: "history" });
  return rows.filter((row) => row.proposal === proposal).reverse();
}

export const eventsOf = async (shop, frame) => (await entriesOf(shop, frame)).map(({ event }) => event);
