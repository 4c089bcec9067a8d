import { expect } from "vitest";
import { usePreviews } from "../previews/oracle.ts";

export const SCHEMA = `
  create table account (id int primary key, visits int not null, note text, email text unique, place int unique deferrable);
  insert into account select n, 0, null, 'u' || n, n from generate_series(1, 30) n;
  create table plan (account_id int primary key, bonus int);
  insert into plan select n, n * 10 from generate_series(1, 30) n;
  create table audit (id serial primary key, account_id int);
  create table total (id int primary key, visits int);
  insert into total values (1, 0);`;

export const VISIT = "update account set visits = visits + 1";

export const SESSIONS = `create table session (id int primary key, account_id int references account on delete cascade, note text);
  insert into session select n, 1 + n % 30 from generate_series(1, 60) n;`;

export function useBatches() {
  const shop = usePreviews();
  const expecting = (code) => (frame) => {
    expect(frame.code, shop.line).toBe(code);
    return frame;
  };
  return {
    shop,
    run: (sql) => shop.db.client.query(sql),
    preview: (sql, rest = {}) => shop.preview(sql, { in_batches: 10, ...rest }).then(expecting("proposal")),
    apply: (proposal, rest = {}) => shop.apply(proposal, rest).then(expecting("receipt")),
    /** How many accounts have each number of visits. */
    visits: async () =>
      (
        await shop.db.rows(
          "select json_object_agg(visits, n) as all from (select visits, count(*) n from account group by 1) s",
        )
      )[0].all,
  };
}

export const skippedIds = ({ skipped_rows }) => skipped_rows.map(({ key }) => key.id).sort((one, other) => one - other);
