import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { afpsql, home, openPipe } from "../support/afpsql.ts";
import { failure, refusal, sessionOf } from "./support/oracle.ts";
import { isRunning, pidsIn } from "./support/programs.ts";
import { describeWith, useCluster } from "./support/servers.ts";

const runs = join(home, "runs");
const vault = join(home, "vault");
const script = join(home, "token.sh");
writeFileSync(script, `echo "$AFPSQL_LOGIN_USER" "$@" >> ${runs}; echo "s3cret noise" >&2; cat ${vault}`);
const command = `sh ${script}`;
const ran = () => (existsSync(runs) ? readFileSync(runs, "utf8").split("\n").slice(0, -1) : []);
const WHO = ["--sql", "select current_user as name"];
const ANN = { rows: [{ name: "ann" }] };

describeWith("--password-command", [], () => {
  const cluster = useCluster({ hba: ["host all all all scram-sha-256"], setup: "create role ann login" });
  const dsn = (more = "") => `postgresql://ann:stale@127.0.0.1:${cluster.port}/postgres${more}`;
  const rotate = async (password) => {
    writeFileSync(vault, `${password}\r\nsecond line\n`);
    await cluster.admin.query(`alter role ann password '${password}'`);
  };
  beforeEach(async () => {
    rmSync(runs, { force: true });
    await rotate(" s3cret one");
  });

  test("it runs for each new connection, and none of its output is shown", async () => {
    const pipe = openPipe(["--dsn-secret", dsn(), "--password-command", command, "--log", "all"]);
    for (const _ of [1, 2]) expect(await pipe.query(WHO[1])).toMatchObject(ANN);
    await rotate("s3cret two");
    await cluster.admin.query("select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = 'ann'");
    await pipe.query("select");
    expect(await pipe.query(WHO[1])).toMatchObject(ANN);
    expect((await pipe.send({ code: "config" })).sessions.default.password_command).toBe("***");
    expect(ran()).toEqual(["ann", "ann"]);
    expect(pipe.lines.join()).not.toContain("s3cret");
  });

  test("no shell reads it", async () => {
    const line = String.raw`${command} $HOME; '*  it' "a \"b\""c\ d $(id) C:\y | wc`;
    const env = { AFPSQL_PASSWORD_COMMAND: line, AFPSQL_DSN_SECRET: dsn() };
    expect(await afpsql(WHO, { env })).toMatchObject({ frame: ANN, stderr: "" });
    expect(ran()).toEqual([String.raw`ann $HOME; *  it a "b"c d $(id) C:\y | wc`]);
  });

  test.each([
    ["sh -c 'echo s3cret; echo s3cret >&2; exit 3'", failure("password", "status 3")],
    ["s3cret-by-mistake", failure("password", "could not be started")],
    ["true", failure("password", "printed no password")],
    ["yes s3cret", failure("password", "limit")],
    ["echo s3cret", failure("password", "authentication failed")],
    ["echo 's3cret", refusal("quote")],
    [" ", refusal("empty")],
  ])("%j fails, and says why without quoting it", async (password_command, expected) => {
    const frame = await sessionOf({ dsn_secret: dsn(), password_command });
    expect(frame).toMatchObject(expected);
    expect(JSON.stringify(frame)).not.toContain("s3cret");
  });

  test("one that hangs is ended, with its children", async () => {
    const password_command = ["sh", "-c", `sleep 60 & echo $! > ${runs}; wait`];
    const frame = await sessionOf({ dsn_secret: dsn("?connect_timeout=1"), password_command });
    expect(frame).toMatchObject(failure("password", "timed out after 1 s"));
    await expect.poll(() => pidsIn(runs).map(isRunning)).toEqual([false]);
  });

  test("the library takes it", async () => {
    const db = await connect({ dsn_secret: dsn(), password_command: ["sh", script, "it's", ""] });
    expect(await db.query(WHO[1])).toMatchObject(ANN);
    await db.close();
    expect(ran()).toEqual(["ann it's "]);
  });

  test("a pipe request can neither give one nor lead its password elsewhere", async () => {
    const pipe = openPipe(["--dsn-secret", dsn(), "--password-command", command], {
      env: { AFPSQL_PASSWORD_COMMAND: command },
    });
    const configure = (sessions) => pipe.send({ code: "config", sessions });
    expect(await configure({ other: { password_command: command } })).toMatchObject(refusal("can't name a program"));
    await configure({ same: {} });
    await configure({ default: { host: "localhost" }, other: { host: "localhost", port: cluster.port, user: "ann" } });
    for (const session of ["default", "other"]) {
      expect(await pipe.query("select", { session })).toMatchObject(failure("password"));
    }
    expect(ran()).toEqual([]);
    expect(await pipe.query(WHO[1], { session: "same" })).toMatchObject(ANN);
  });

  test("afpsql-readonly takes it only from a profile, in whose folder it runs", async () => {
    const binary = resolve("bin/afpsql-readonly.cjs");
    const byFlag = await afpsql(["--dsn-secret", dsn(), "--password-command", command, ...WHO], { binary });
    const byVariable = await afpsql(WHO, {
      binary,
      env: { AFPSQL_DSN_SECRET: dsn(), AFPSQL_PASSWORD_COMMAND: command },
    });
    expect([byFlag.frame, byVariable.frame]).toMatchObject([refusal("no program"), refusal("no program")]);
    expect(ran()).toEqual([]);

    mkdirSync(join(home, "afpsql"));
    const profile = `version = 1\n[profiles.p]\ndsn_secret = "${dsn()}"\npassword_command = "sh ../token.sh"`;
    writeFileSync(join(home, "afpsql/profiles.toml"), profile);
    const { frame } = await afpsql(["--profile", "p", ...WHO], { binary, env: { XDG_CONFIG_HOME: home } });
    expect(frame).toMatchObject(ANN);
  });
});
