import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { resolveDestination } from "../../src/connect/destination.ts";

const folder = mkdtempSync(join(tmpdir(), "afpsql-programs-"));
afterAll(() => rmSync(folder, { recursive: true }));
const resolve = (flags, env = {}, isReadOnly = true) =>
  resolveDestination(flags, { HOME: folder, ...env }, { isReadOnly });
const ssh = (option) => ({ ssh: "127.0.0.1", ssh_options: ["Port=1", option] });

test.each([
  { container: "db", container_runtime: "./docker" },
  { container: "db", container_runtime: "sh" },
  ssh("ProxyCommand=mock"),
  ssh("localcommand mock"),
  ssh("KnownHostsCommand=mock"),
  ssh("PKCS11Provider=mock.so"),
  ssh("UserKnownHostsFile=.profile"),
  ssh("HostName=$(mock)"),
  ssh("ProxyJump=-oProxyCommand=mock"),
])("afpsql-readonly refuses %j, which afpsql takes", async (flags) => {
  await expect(resolve(flags)).rejects.toThrow("runs no program");
  await expect(resolve(flags, {}, false)).resolves.toHaveProperty("target");
});

test("it refuses the same from a variable", async () => {
  await expect(resolve({ container: "db" }, { AFPSQL_CONTAINER_RUNTIME: "mock" })).rejects.toThrow("runs no program");
});

test.each([{ container: "db", container_runtime: "podman" }, ssh("ProxyJump=ann@a:22,b"), ssh("IdentityFile=key")])(
  "it takes %j",
  (flags) => expect(resolve(flags)).resolves.toHaveProperty("target"),
);
