import { beforeEach, expect, test } from "vitest";
import { GENERATIONS, openMcp } from "../mcp/support.ts";
import { tempFile } from "../support/afpsql.ts";
import { atTerminal } from "../support/terminal.ts";
import { usePreviews } from "./oracle.ts";

const shop = usePreviews();
beforeEach(() =>
  shop.load(`create table item (id int primary key, price numeric(8, 2), state text, code text, due date);
    create table part (id int primary key, item_id int references item on delete cascade);
    insert into item select n, 10 + n * 1.37, 'new', md5(n::text), date '2025-01-01' + n from generate_series(1, 1000) n;
    insert into part select n, 1 from generate_series(1, 150) n`),
);
const screenOf = async (sql, answers = ["n"], rest = {}) =>
  atTerminal(["approve", (await shop.preview(sql, rest)).proposal], answers);
const unless777 = (column, usual, odd) => `update item set ${column} = case id when 777 then ${odd} else ${usual} end`;

test("the approver sees the target, the SQL and its parameters, all as text", async () => {
  const screen = await screenOf("update item set state = $1 -- \x1b[2J\nwhere id = 1", ["n"], { params: ["\x1b[1A"] });
  expect(screen).toContain(`${shop.db.name} at ${new URL(shop.db.dsn).host}`);
  expect(screen).toMatch(/SQL +│ update item set state = \$1 -- \\u001b\[2J\n +│ where id = 1\n\$1 +│ "\\u001b\[1A"/);
  expect(screen).not.toContain("\x1b");
});

test.each([
  [unless777("state", "'paid'", "'void'"), 'state: "new" → "paid"'],
  [unless777("price", "0", "1"), "price: → 0.00"],
  [unless777("price", "price + 5", "price + 50"), "price: + 5"],
  [unless777("price", "price * 1.1", "price * 1.5"), "price: about + 10%"],
  [unless777("price", "id * 7 % 100", "99999"), "price: from 0.00 to 99.00"],
  [unless777("due", "date '2030-01-01' + id * 7 % 100", "'1970-01-01'"), 'due: from "2030-01-01" to "2030-04-10"'],
  [unless777("code", "md5(code) || '@shop.example'", "md5(code) || '@evil.example'"), "code: various values"],
  [unless777("code", "'SKU-' || id", "'OLD-' || id"), "code: various values"],
  [unless777("due", "due + 7", "due + 70"), "due: + 7 days"],
  [unless777("code", "code || '-x'", "code || '-y'"), 'code: "-x" is added'],
  [unless777("code", "md5(code)", "null"), "code: various values"],
  ["insert into item (id, state) select id + 1000, case id when 777 then 'x' else state end from item", 'state: "new"'],
])("one odd row of a thousand stands out: %s", async (sql, usual) => {
  const screen = await screenOf(sql);
  expect(screen).toContain(` 999  ${usual}\n`);
  expect(screen.match(/^ +1 {2}.*←.*/gm)).toEqual([expect.stringMatching(/← id=1?777$/)]);
});

test.each([
  ["price + case when id <= 50 then 5 + id else 5 end", "price + 9000"],
  ["price + id % 9", "price + 200"],
])("the oddest row is named among many exceptions: %s", async (usual, odd) => {
  expect(await screenOf(unless777("price", usual, odd))).toMatch(/← id=777$/m);
});

test("every row can be read, cascaded ones too", async () => {
  const screen = await screenOf("delete from item where id <= 60", ["r", "", "200", "r", "b", "r", "w", "n"]);
  expect(screen).toContain("Rows 21 to 40 of 210");
  expect(screen).toContain("Rows 200 to 210 of 210");
  expect(new Set(screen.match(/^- .*/gm)).size).toBe(210);
  expect(screen).toContain("- public.part id=150");
});

test.each(Object.keys(GENERATIONS))("an MCP client's person can read every row first (%s)", async (generation) => {
  const policy = tempFile("hold.js", "export default {}");
  const messages = [];
  const person = ({ message, requestedSchema }) => {
    messages.push(message);
    return {
      action: "accept",
      content: requestedSchema.properties.show_rows ? { approve: false, show_rows: true } : { approve: true },
    };
  };
  const args = ["--dsn-secret", shop.db.dsn, "--permission", "write", "--policy", policy];
  const mcp = await openMcp(args, { generation, person });
  const { proposal } = await mcp.call("preview", { sql: "delete from item" });
  expect(await mcp.call("apply", { proposal })).toMatchObject({ code: "receipt", row_count: 1000 });
  expect(messages[0]).toMatch(/delete from item.*1000 {2}state: "new"/s);
  expect(new Set(messages.join("").match(/^- .*/gm)).size).toBe(1150);
});
