import { expect, onTestFinished, test } from "vitest";
import { describeWith } from "../connect/support/servers.ts";
import { openPipe } from "../support/afpsql.ts";
import { connect } from "../support/database.ts";
import { usePooler } from "./pooler.ts";

describeWith("behind PgBouncer", ["pgbouncer"], () => {
  const pooler = usePooler("create table t as select ''::text as x");

  test.each(["transaction", "statement"])("in %s mode, a view that is replaced doesn't get through", async (mode) => {
    const neighbour = await connect(pooler.dsn(mode));
    onTestFinished(() => neighbour.end());
    await neighbour.query("create or replace view v as table t");
    const pipe = openPipe(["--dsn-secret", pooler.dsn(mode)]);
    for (let count = 0; count < 12; count++) expect(await pipe.query("table v")).toMatchObject({ rows: [{ x: "" }] });

    await neighbour.query("create or replace view v as select pg_advisory_lock(1)::text as x");
    expect((await pipe.query("table v")).error_code).toBe("write_refused");
    expect((await pipe.query("table t")).code).toBe("result");
    expect((await neighbour.query("table pg_prepared_statements")).rows).toEqual([]);
  });
});
