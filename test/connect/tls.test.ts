import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { afpsql, home, openPipe, tempFile } from "../support/afpsql.ts";
import { startProxy } from "../support/proxy.ts";
import { authority, install } from "./support/certificates.ts";
import { asPsqlDoes, failure, refusal, sessionOf } from "./support/oracle.ts";
import { describeWith, expectCancelToWork, major, useCluster } from "./support/servers.ts";

describeWith("TLS", ["openssl"], () => {
  const files = {};
  let ca;
  let server;
  beforeAll(() => {
    ca = authority(home, "ca");
    server = ca.issue("common.test", "DNS:db.test,DNS:*.wild.test,IP:127.0.0.1");
    const client = ca.issue("holder");
    ca.openssl("pkey", "-in", client.key, "-aes256", "-passout", "pass:open", "-out", "locked.key");
    copyFileSync(client.key, join(home, "shared.key"));
    chmodSync(join(home, "locked.key"), 0o600);
    chmodSync(join(home, "shared.key"), 0o644);
    ca.openssl(
      "pkcs12",
      "-export",
      "-in",
      client.cert,
      "-inkey",
      client.key,
      "-passout",
      "pass:open",
      "-out",
      "id.p12",
    );
    const other = authority(home, "other");
    const lists = [other.revocationList(), ca.revocationList(server)].map((path) => readFileSync(path));
    Object.assign(files, {
      ROOT: ca.cert,
      OTHER: other.cert,
      CERT: client.cert,
      KEY: client.key,
      STRANGER: other.issue("holder").cert.replace(".crt", ""),
      HOME: home,
      CLEAN: ca.revocationList(),
      REVOKED: tempFile("both.crl", lists.join("")),
    });
  });
  const cluster = useCluster({
    settings: { ssl: "on", ssl_ca_file: "root.crt" },
    hba: [
      "hostssl all secure all trust",
      "hostnossl all plain all trust",
      "hostssl all holder all cert",
      "host all +ann all scram-sha-256",
      "host all clear all password",
    ],
    setup: ["secure", "plain", "holder", "ann", "clear"].map((role) => `create role ${role} login password 'pw'`),
    prepare({ data }) {
      install(server, data);
      copyFileSync(ca.cert, join(data, "root.crt"));
    },
  });
  const dsnWith = (settings) =>
    `host=db.test hostaddr=127.0.0.1 port=${cluster.port} dbname=postgres user=postgres ${settings.replace(/\b[A-Z]{3,}\b/g, (name) => files[name])}`;
  const encrypted = { tls: "TLSv1.3" };
  const clear = { tls: null };

  test.each([
    ["postgresql", "sslmode=no-verify&sslrootcert=OTHER", encrypted],
    ["postgresql", "ssl=no-verify", encrypted],
    ["postgresql", "ssl=0", clear],
    ["postgresql", "ssl=1", failure("tls", "verification")],
    ["postgresql", "sslmode=require&sslaccept=strict", failure("tls", "verification")],
    ["postgresql", "sslaccept=strict&sslcert=ROOT", encrypted],
    ["postgresql", "sslaccept=strict&sslcert=OTHER", failure("tls", "verification")],
    ["postgresql", "sslaccept=strict&sslmode=disable", clear],
    ["postgresql", "sslmode=require&sslaccept=accept_invalid_certs&sslcert=OTHER", encrypted],
    ["postgresql", "schema=public&sslmode=require&sslcert=ROOT", encrypted],
    ["postgresql", "user=holder&sslidentity=HOME/id.p12&sslpassword=open", { certificate: "/CN=holder" }],
    ["postgresql", "user=holder&schema=public&sslcert=CERT&sslkey=KEY", { certificate: "/CN=holder" }],
    ["postgresql+asyncpg", "ssl=require", encrypted],
    ["jdbc:postgresql", "ssl=true", failure("tls", "root certificate")],
    ["jdbc:postgresql", "ssl&sslrootcert=ROOT", encrypted],
    ["jdbc:postgresql", "ssl=true&sslrootcert=OTHER", failure("tls", "verification")],
    ["jdbc:postgresql", "sslmode=REQUIRE&ssl=true", encrypted],
    ["jdbc:postgresql", "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", encrypted],
    ["jdbc:postgresql", "ssl=true&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory", failure("tls", "verification")],
    ["jdbc:postgresql", "ssl=true&sslfactory=com.example.Own", refusal("invalid sslfactory")],
  ])("as another driver reads it, %s://…?%s", async (scheme, query, expected) => {
    const keys = query.replace(/(?<==)[A-Z]+\b/g, (name) => files[name] ?? name);
    const dsn_secret = `${scheme}://127.0.0.1:${cluster.port}/postgres?user=postgres&${keys}`;
    expect(await sessionOf({ dsn_secret })).toMatchObject(expected);
  });

  test("a SCRAM password that SASLprep forbids is bound to the channel too", async () => {
    await cluster.admin.query("create role typed login password 'pass™🔑' in role ann");
    const dsn = dsnWith("user=typed password=pass™🔑 channel_binding=require");
    expect(await asPsqlDoes(cluster, dsn)).toMatchObject({ user: "typed" });
  });

  test.each([
    ["", encrypted],
    ["sslmode=disable", clear],
    ["sslmode=disable user=secure", failure("authentication", "pg_hba")],
    ["sslmode=allow", clear],
    ["sslmode=allow user=secure", encrypted],
    ["sslmode=prefer user=plain", clear],
    ["sslmode=prefer sslrootcert=OTHER", clear],
    ["sslmode=prefer sslrootcert=OTHER user=secure", failure("tls", "failed verification")],
    ["sslmode=require", encrypted],
    ["sslmode=require user=plain", failure("authentication")],
    ["sslmode=require sslrootcert=OTHER", failure("tls", "failed verification")],
    ["sslmode=require ssl_max_protocol_version=tlsv1.2", { tls: "TLSv1.2" }],
    ["ssl_min_protocol_version=TLSv1.3 ssl_max_protocol_version=TLSv1.2", refusal("above")],
    ["sslmode=verify-ca", failure("tls", "root.crt.* does not exist")],
    ["sslmode=verify-ca sslrootcert=ROOT host=other.test", encrypted],
    ["sslmode=verify-ca sslrootcert=OTHER", failure("tls")],
    ["sslmode=verify-ca sslrootcert=KEY", failure("tls")],
    ["sslmode=verify-full sslrootcert=ROOT", encrypted],
    ["sslmode=verify-full sslrootcert=ROOT host=a.Wild.test sslsni=0", encrypted],
    ["sslmode=verify-full sslrootcert=ROOT host=a.b.wild.test", failure("tls", "does not match")],
    ["sslmode=verify-full sslrootcert=ROOT host=common.test", failure("tls", "does not match")],
    ["sslmode=verify-full sslrootcert=ROOT host=127.0.0.2", failure("tls", "does not match")],
    ["sslmode=verify-full sslrootcert=ROOT host=''", refusal("needs a host name")],
    ["sslmode=verify-full sslrootcert=ROOT sslcrl=CLEAN", encrypted],
    ["sslmode=verify-full sslrootcert=ROOT sslcrl=REVOKED", failure("tls", "CERT_REVOKED")],
    ["user=holder sslcert=CERT sslkey=KEY", { certificate: "/CN=holder" }],
    ["user=holder sslcert=CERT sslkey=HOME/locked.key sslpassword=open", { certificate: "/CN=holder" }],
    ["user=holder sslcert=CERT sslkey=HOME/locked.key sslpassword=shut", failure("tls", "cannot be loaded")],
    ["user=holder sslcert=CERT sslkey=HOME/shared.key", failure("tls", "others have access")],
    ["user=holder sslcert=CERT", failure("tls", "does not exist")],
    ["user=holder sslcert=STRANGER.crt sslkey=STRANGER.key sslmode=require", failure("tls")],
    ["user=holder", failure("authentication", "client certificate")],
    ["user=ann password=pw channel_binding=require", encrypted],
    ["user=ann password=pw channel_binding=require sslmode=verify-full sslrootcert=ROOT", encrypted],
    ["user=ann password=pw channel_binding=disable", encrypted],
    ["user=ann password=pw channel_binding=require sslmode=disable", failure("authentication", "channel binding")],
    ["user=clear password=pw channel_binding=require", failure("authentication", "channel binding")],
    ["channel_binding=require", failure("authentication", "channel binding")],
  ])("%j", async (settings, expected) => {
    expect(await asPsqlDoes(cluster, dsnWith(settings))).toMatchObject(expected);
  });

  test.each([
    [15, "sslmode=verify-full sslrootcert=ROOT host=127.0.0.1", {}, encrypted],
    [16, "sslrootcert=system", { SSL_CERT_FILE: "ROOT" }, encrypted],
    [16, "sslrootcert=system host=other.test", { SSL_CERT_FILE: "ROOT" }, failure("tls", "does not match")],
    [16, "sslrootcert=system", {}, failure("tls", "failed verification")],
    [16, "sslrootcert=system sslmode=require", {}, refusal("too weak")],
    [16, "sslcert=CERT sslkey=KEY sslcertmode=disable", {}, { certificate: null }],
    [17, "sslnegotiation=direct", {}, refusal("too weak")],
    [17, "sslnegotiation=direct sslmode=require", {}, major >= 17 ? encrypted : failure("tls")],
  ])("as in libpq %i: %s %j", async (since, settings, { SSL_CERT_FILE }, expected) => {
    const [dsn, env] = [dsnWith(settings), { SSL_CERT_FILE: files[SSL_CERT_FILE] }];
    expect(await (major >= since ? asPsqlDoes(cluster, dsn, env) : sessionOf({ dsn_secret: dsn }, env))).toMatchObject(
      expected,
    );
  });

  test("a revocation list that is missing is an error, although libpq passes over it", async () => {
    const dsn_secret = dsnWith("sslrootcert=ROOT sslcrl=HOME/none.crl");
    expect(await sessionOf({ dsn_secret })).toMatchObject(refusal("none.crl"));
  });

  test("the files in ~/.postgresql and a folder of revocation lists are found", async () => {
    const folder = join(mkdtempSync(join(home, "user-")), ".postgresql");
    mkdirSync(folder);
    const names = { ROOT: "root.crt", CERT: "postgresql.crt", KEY: "postgresql.key", REVOKED: "0a1b2c3d.r0" };
    for (const [file, name] of Object.entries(names)) copyFileSync(files[file], join(folder, name));
    const dsn_secret = dsnWith("user=holder sslmode=verify-full");
    const env = { HOME: dirname(folder) };
    expect(await sessionOf({ dsn_secret }, env)).toMatchObject({ certificate: "/CN=holder" });
    expect(await sessionOf({ dsn_secret }, { ...env, PGSSLCRLDIR: folder })).toMatchObject(failure("tls", "REVOKED"));
  });

  test("Node's own variables don't weaken verification", async () => {
    const env = { NODE_TLS_REJECT_UNAUTHORIZED: "0", NODE_EXTRA_CA_CERTS: files.ROOT };
    const dsn = dsnWith("sslmode=verify-full sslrootcert=OTHER");
    expect((await afpsql(["--dsn-secret", dsn, "--sql", "select 1"], { env })).frame).toMatchObject(failure("tls"));
  });

  async function watched() {
    const proxy = await startProxy(cluster.dsn);
    onTestFinished(() => proxy.close());
    const sent = new Map();
    proxy.onClientData = (chunk, link) => void sent.set(link, (sent.get(link) ?? "") + chunk.toString("hex"));
    return { port: new URL(proxy.dsn).port, connections: () => [...sent.values()] };
  }

  test("a cancel is encrypted like its query", async () => {
    const { port, connections } = await watched();
    await expectCancelToWork(openPipe(["--dsn-secret", dsnWith(`port=${port}`)]), cluster.admin);
    expect(connections().length).toBeGreaterThan(1);
    // The request for TLS, then a TLS handshake record.
    for (const bytes of connections()) expect(bytes).toMatch(/^0000000804d2162f16/);
  });

  test("a rejected password is not sent again without TLS", async () => {
    const { port, connections } = await watched();
    expect(await sessionOf({ dsn_secret: dsnWith(`port=${port} user=clear password=wrong`) })).toMatchObject(
      failure("password"),
    );
    expect(connections()).toHaveLength(1);
  });
});
