import { expect, onTestFinished, test } from "vitest";
import { profileEnv, useGate } from "../gate/support.ts";
import { startProxy } from "../support/proxy.ts";
import { openMcp } from "./support.ts";

const gate = useGate();
const credit = () => gate.db.value("select credit from customers where id = 1");

test("an agent's login gets the agent's verbs, and no others", async () => {
  const agent = await gate.agent({ requires_approval: true });
  const mcp = await openMcp(["--dsn-secret", agent.dsn]);
  expect((await mcp.tools()).gate.annotations).toMatchObject({ readOnlyHint: false, destructiveHint: true });

  const write = { sql: "update customers set credit = $1 where id = 1", params: [7], intent: "a refund" };
  const { proposal } = await mcp.call("gate", { action: "propose", ...write });
  expect(await mcp.call("gate", { action: "commit", proposal })).toMatchObject({ code: "error" });
  expect(await mcp.call("gate", { action: "approve", proposal })).toMatchObject({ error_code: "invalid_request" });
  expect(await credit()).toBe("0");

  await gate.approver.call("approve", proposal);
  expect(await mcp.call("gate", { action: "commit", proposal })).toMatchObject({ outcome: "kept" });
  expect(await credit()).toBe("7");
});

test("another login is not offered the gate", async () => {
  const mcp = await openMcp(["--dsn-secret", gate.owner.dsn]);
  expect(await mcp.tools()).not.toHaveProperty("gate");
});

test("the gate is offered only under a profile that lets it commit", async () => {
  const { dsn } = await gate.agent();
  const toolsUnder = async (terms) => (await openMcp(["--profile", "p"], { env: profileEnv(dsn, terms) })).tools();
  expect(await toolsUnder("")).not.toHaveProperty("gate");
  expect(await toolsUnder('max_permission = "write"')).toHaveProperty("gate");
});

test("the gate is announced when a database that was down comes back", async () => {
  const proxy = await startProxy((await gate.agent()).dsn);
  onTestFinished(proxy.close);
  proxy.onClientData = (_, link) => link.cut();
  const mcp = await openMcp(["--dsn-secret", proxy.dsn]);
  expect(await mcp.tools()).not.toHaveProperty("gate");

  proxy.onClientData = undefined;
  const announced = new Promise((resolve) =>
    mcp.client.setNotificationHandler("notifications/tools/list_changed", resolve),
  );
  await mcp.query("select 1");
  await announced;
  expect(await mcp.tools()).toHaveProperty("gate");
});

test("the list of all tools stays small", async () => {
  const mcp = await openMcp(["--dsn-secret", (await gate.agent()).dsn, "--permission", "write"]);
  const tools = Object.values(await mcp.tools());
  expect(tools).toHaveLength(8);
  // Such JSON takes about four bytes a token.
  expect(JSON.stringify(tools).length).toBeLessThan(4400);
});
