import { mkdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { renderDiff } from "../../src/proposals/review/diff.ts";
import { afpsql, home, tempFile } from "../support/afpsql.ts";
import { atTerminal } from "../support/terminal.ts";
import { failure, usePreviews } from "./oracle.ts";

const shop = usePreviews();
const SQL = "update orders set status = 'paid' where id = 1";
const status = () => shop.db.value("select status from orders where id = 1");
beforeEach(() =>
  shop.load("create table orders (id int primary key, status text); insert into orders values (1, 'new'), (2, 'new')"),
);

const POLICY = tempFile(
  "policy.ts",
  `import { writeSync } from "node:fs";
  import { definePolicy } from "afpsql";
  const most: number = await Promise.resolve(1);
  console.log("loaded");
  export default definePolicy({
    "postgres.update": ({ effect, environment }) => {
      writeSync(1, "deciding");
      return effect.table === "public.orders" && effect.rowCount <= most && environment !== "production"
        ? { decision: "allow" }
        : { decision: "admin_approval", because: \`\${effect.rowCount} rows in \${effect.table}.\` };
    },
    "postgres.delete": () => ({ decision: "deny", because: "Orders are kept." }),
  });`,
);
const HELD = { policy: POLICY, environment: "production" };

const approveAtTerminal = ({ proposal }, answers) => atTerminal(["approve", proposal], answers);

test("allows by effect and environment, and nothing that it prints gets out", async () => {
  const { proposal } = await shop.preview(SQL);
  const result = await shop.cli([
    "apply",
    proposal,
    "--permission",
    "write",
    "--policy",
    POLICY,
    "--environment",
    "staging",
  ]);
  expect(result).toMatchObject({ status: 0, stderr: "", frames: [{ code: "receipt" }] });
});

test("a held apply writes nothing until a person approves, and the receipt says who and why", async () => {
  const proposal = await shop.preview(SQL);
  expect(await shop.apply(proposal, HELD)).toMatchObject({
    ...failure("approval_required"),
    because: "1 rows in public.orders.",
  });
  expect((await shop.cli(["approve", proposal.proposal], { input: "y\nok\n" })).frame).toMatchObject(
    failure("invalid_request"),
  );
  expect(
    await shop.send({ code: "approve", proposal: proposal.proposal, approved_by: "me", reason: "ok" }),
  ).toMatchObject(failure("invalid_request"));
  expect(await approveAtTerminal(proposal, [""])).toContain('"paid"');
  expect(await shop.apply(proposal, HELD)).toMatchObject(failure("approval_required"));
  expect(await status()).toBe("new");

  expect(await approveAtTerminal(proposal, ["y", "Payment arrived"])).toContain('"code":"approval"');
  expect(await shop.apply(proposal, HELD)).toMatchObject({
    code: "receipt",
    approved_by: userInfo().username,
    reason: "Payment arrived",
  });
  expect(await status()).toBe("paid");
});

test("no approval overrides a denial", async () => {
  const proposal = await shop.preview("delete from orders");
  await approveAtTerminal(proposal, ["yes", "Please"]);
  expect(await shop.apply(proposal, HELD)).toMatchObject({ ...failure("policy_denied"), because: "Orders are kept." });
});

test("a statement must pass the rule of each operation that it performs", async () => {
  const upsert = (id) =>
    shop.preview(`insert into orders values (${id}, 'x') on conflict (id) do update set status = 'x'`);
  expect(await shop.apply(await upsert(1), { policy: POLICY })).toMatchObject({ code: "receipt" });
  expect(await shop.apply(await upsert(9), { policy: POLICY })).toMatchObject(failure("approval_required"));
  const hidden = await shop.preview(`with gone as (delete from orders where id = 2) ${SQL}`);
  expect(await shop.apply(hidden, { policy: POLICY })).toMatchObject(failure("policy_denied"));
});

test.each([
  ["throws", 'module.exports = { "postgres.update"() { throw new Error("oops"); } }', "approval_required"],
  ["throws as it loads", 'throw new Error("oops")', "approval_required"],
  ["exits", 'export default { "postgres.update": () => process.exit(0) }', "approval_required"],
  ["has no rule", "export default {}", "approval_required"],
  ["answers oddly", 'export default { "postgres.update": () => ({ decision: "ALLOW" }) }', "approval_required"],
  ["doesn't compile", "export default {", "invalid_request"],
])("a policy that %s lets nothing through", async (_, source, code) => {
  expect(await shop.apply(await shop.preview(SQL), { policy: tempFile("policy.js", source) })).toMatchObject(
    failure(code),
  );
  expect(await status()).toBe("new");
});

test("a missing policy lets nothing through", async () => {
  expect(await shop.apply(await shop.preview(SQL), { policy: join(home, "none.ts") })).toMatchObject(
    failure("invalid_request"),
  );
});

test("flags can't loosen a profile's policy or environment", async () => {
  mkdirSync(join(home, ".config/afpsql"), { recursive: true });
  const profile = `version = 1\n[profiles.live]\ndsn_secret = "${shop.db.dsn}"\nmax_permission = "write"\npolicy = "${POLICY}"\nenvironment = "production"`;
  writeFileSync(join(home, ".config/afpsql/profiles.toml"), profile, { mode: 0o600 });
  const { proposal } = await shop.preview(SQL);
  const apply = async (...flags) =>
    (await afpsql(["--profile", "live", "apply", proposal, "--permission", "write", ...flags])).frame;
  const lax = tempFile("lax.js", 'export default { "postgres.update": () => ({ decision: "allow" }) }');
  expect(await apply("--policy", lax)).toMatchObject(failure("approval_required"));
  expect(await apply("--environment", "staging")).toMatchObject(failure("invalid_request"));
});

test("the diff shows each change, and no value can steer the terminal", async () => {
  const { effect, detail } = await shop.preview("update orders set status = E'\\x1b[2J\\u202e' where id = 1");
  expect(renderDiff(effect, detail)).toBe(
    'UPDATE public.orders (status): 1 row\n~ id=1\n    status: "new" → "\\u001b[2J\\u202e"\n',
  );
});
