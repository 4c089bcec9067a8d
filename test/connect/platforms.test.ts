// Other systems are imitated by changing what Node reports. That runs our code for them, but not their kernels.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { afpsql, BINARY, tempFile } from "../support/afpsql.ts";
import { dsnWith } from "../support/database.ts";
import { standInRuntime } from "./support/runtime.ts";
import { describeWith, useCluster } from "./support/servers.ts";

const imitating = (code) => tempFile("afpsql.cjs", `${code}; require(${JSON.stringify(BINARY)});`);

const homeless = {
  binary: imitating(`
    const os = require("node:os");
    os.homedir = os.userInfo = () => { throw new Error("A system error occurred: ENOENT"); }`),
  env: { HOME: undefined, XDG_CACHE_HOME: undefined },
};
const windows = imitating(`Object.defineProperty(process, "platform", { value: "win32" }); delete process.getuid`);

describeWith("other systems", ["perl"], () => {
  const cluster = useCluster({
    hba: ["host all all all scram-sha-256"],
    setup: [
      "create role app login password 'secret'",
      "create table t as select 1 as id",
      "alter table t add primary key (id)",
    ],
  });

  test("with no HOME and no passwd entry, a query works, and what needs a folder says so", async () => {
    const file = tempFile(".env", `URL=${cluster.dsn}`);
    for (const connection of [
      ["--dsn-secret", cluster.dsn],
      ["--dsn-secret-file", `${file}#URL`],
    ]) {
      expect(await afpsql([...connection, "--sql", "select 1"], homeless)).toMatchObject({ status: 0, stderr: "" });
    }
    const preview = ["--dsn-secret", cluster.dsn, "preview", "--sql", "delete from t where id = 1"];
    expect((await afpsql(preview, homeless)).frame).toMatchObject({
      error_code: "invalid_request",
      hint: expect.stringContaining("HOME"),
    });
    const env = { ...homeless.env, AFPSQL_STATE_DIR: dirname(file) };
    expect((await afpsql(preview, { ...homeless, env })).frame.code).toBe("proposal");
  });

  test("on Windows, a transport's program is started without a shell", async () => {
    const args = ["--dsn-secret", cluster.dsn, "--container", "db", "--sql", "select 1 as n"];
    const { frame } = await afpsql(args, { binary: windows, env: standInRuntime().env });
    expect(frame.rows).toEqual([{ n: 1 }]);
  });

  test("on Windows, the password file is libpq's, whatever its mode", async () => {
    const APPDATA = dirname(tempFile("unused", ""));
    mkdirSync(join(APPDATA, "postgresql"));
    writeFileSync(join(APPDATA, "postgresql", "pgpass.conf"), "*:*:*:app:secret\r\n", { mode: 0o666 });
    const args = ["--dsn-secret", dsnWith(cluster.dsn, { username: "app" }), "--sql", "select current_user"];
    expect((await afpsql(args, { binary: windows, env: { APPDATA } })).frame.rows).toEqual([{ current_user: "app" }]);
  });
});
