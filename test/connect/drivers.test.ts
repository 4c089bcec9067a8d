// Connection strings as providers and ORMs hand them out.
import { expect, test } from "vitest";
import { connect } from "../../src/index.ts";
import { afpsql } from "../support/afpsql.ts";
import { refusal, sessionOf } from "./support/oracle.ts";
import { describeWith, useCluster } from "./support/servers.ts";

describeWith("other drivers' connection strings", [], () => {
  const cluster = useCluster({
    hba: ["host all all all scram-sha-256"],
    setup: ["create role ann login password 'p w;=+'", "create database shop"],
  });
  const filled = (text) =>
    text
      .replaceAll("ANN", "ann:p%20w;=+")
      .replaceAll("HOST", `127.0.0.1:${cluster.port}`)
      .replaceAll("PORT", cluster.port);

  test.each([
    ["postgresql://ANN@HOST/shop?schema=public", { search_path: '"public"' }],
    ["postgresql://ANN@HOST/shop?schema=My%22App,%20x", { search_path: '"My""App, x"' }],
    ["postgresql://ANN@HOST/shop?pgbouncer=true&connection_limit=1&pool_timeout=0&connect_timeout=15", {}],
    ["postgres://ANN@HOST/shop?supa=base-pooler.x&workaround=supabase-pooler.vercel", {}],
    ["postgres://ANN@HOST/shop?uselibpqcompat=true&ssl=false", {}],
    ["postgres://ANN@HOST/shop?options=-c search_path=a", { search_path: "a" }],
    ["postgres://ANN@HOST/shop?options=-c+search_path%3Da", { search_path: "a" }],
    ["postgresql+psycopg://ANN@HOST/shop?application_name=a+b", { application: "a b" }],
    ["postgresql+asyncpg://ANN@HOST/shop?prepared_statement_cache_size=0&ssl=disable", {}],
    ['Host=HOST;Port=1;Database=shop;Username=ann;Password="p w;=+";Enlist=false;Read Buffer Size=9000', {}],
    ["postgres://ANN@HOST/shop?schema_order=a,b&insert_returning=false", { search_path: "a,b" }],
    ["postgresql+psycopg2://ANN@/shop?host=HOST&host=127.0.0.1:1", {}],
    ["jdbc:postgresql://HOST/shop?user=ann&password=p+w;=%2B&currentSchema=a,b", { search_path: "a,b" }],
    [
      "jdbc:postgresql://HOST/shop?user=ann&password=p+w;=%2B&ApplicationName=job&prepareThreshold=0",
      { application: "job" },
    ],
    ["jdbc:postgresql://HOST/shop?user=ann&password=p+w;=%2B&targetServerType=preferPrimary&ssl=false", {}],
    ["jdbc:postgresql:shop?port=PORT&user=ann&password=p+w;=%2B", {}],
    ["postgis://ANN@HOST/shop?pool=5&encoding=unicode&schema_search_path=a,public", { search_path: "a,public" }],
    ["psql://ANN@HOST/shop?conn_max_age=600&currentSchema=a", { search_path: "a" }],
    ["pgx5://ANN@HOST/shop?search_path=a&pool_max_conns=10&default_query_exec_mode=exec", { search_path: "a" }],
    ["host=127.0.0.1 port=PORT user=ann password='p w;=+' database=shop TimeZone=Asia/Tokyo", { zone: "Asia/Tokyo" }],
    ["pgsql://ANN@HOST/shop?serverVersion=16&charset=utf8", {}],
    ['Host=127.0.0.1;Port=PORT;Database=shop;User Id=ann;Password="p w;=+";Ssl Mode=Disable;Pooling=true;', {}],
  ])("%s", async (dsn, expected) => {
    expect(await sessionOf({ dsn_secret: filled(dsn) })).toMatchObject({ user: "ann", database: "shop", ...expected });
  });

  test.each([
    ["postgresql://ann:hunter2@HOST/shop?schema=a&shcema=b", '"shcema" is not'],
    ["postgresql://ann:hunter2@HOST/shop?password_command=id", '"password_command" is not'],
    ["postgresql://ann:hunter2@HOST/shop?constructor=1", '"constructor" is not'],
    ["jdbc:postgresql://HOST/shop?socketFactory=x&password=hunter2", '"socketFactory" is not'],
    ["jdbc:postgresql://HOST/shop?password=a&hunter2", "one of its keywords"],
    ["jdbc:postgresql://HOST/shop?targetServerType=hunter2", "invalid targetServerType"],
    ["Host=db;Password=a;hunter2=b", "one of its keywords"],
    ["Host=db;Colour=red;Password=hunter2", '"Colour" is not'],
    ["postgresql://ann:hunter2@HOST/shop?statement_timeout=soon", "invalid statement_timeout"],
    ["prisma+postgres://localhost/?api_key=hunter2", "Prisma's HTTP service"],
    ["jdbc:mysql://ann:hunter2@HOST/shop", "must begin with"],
  ])("%s is refused", async (dsn, text) => {
    const frame = await sessionOf({ dsn_secret: filled(dsn) });
    expect(frame).toMatchObject(refusal(text));
    expect(JSON.stringify(frame)).not.toContain("hunter2");
  });

  test.each([
    ["statement_timeout=2s&lock_timeout=300", { statement: "2s", lock: "300ms" }],
    ["socket_timeout=7", { statement: "7s" }],
    ["query_timeout=1500", { statement: "1500ms" }],
  ])("%s stands in for the default timeouts", async (keys, expected) => {
    const db = await connect(filled(`postgresql://ANN@HOST/shop?${keys}`));
    const sql = "select current_setting('statement_timeout') as statement, current_setting('lock_timeout') as lock";
    expect((await db.query(sql)).rows).toMatchObject([expected]);
    expect((await db.query(sql, [], { statement_timeout_ms: 9000 })).rows).toMatchObject([{ statement: "9s" }]);
    await db.close();
  });

  test("JDBC's readOnly holds under a write permission", async () => {
    const dsn = filled("jdbc:postgresql://HOST/shop?user=postgres&readOnly=true");
    const { frame } = await afpsql(["--dsn-secret", dsn, "--permission", "write", "--sql", "create table t ()"]);
    expect(frame).toMatchObject({ sqlstate: "25006" });
  });
});
