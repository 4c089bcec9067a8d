// Binds a proposal or a receipt to its database. Branches, clones and restores share their cluster's identifier, so
// that alone would let a preview of one be applied to another.
import type { Destination } from "../../connect/target.ts";
import { ifExecutable } from "../../db/optional-parts.ts";
import type { Statement } from "../../db/statement.ts";
import type { WriteTarget } from "../../proposals/frames.ts";
import { describeAddress } from "../../proposals/target.ts";
import { Failure } from "../../protocol/errors.ts";
import { allOf, type Bindings, bound } from "./queries/sql-text.ts";
import { raise } from "./refusals.ts";

/** What a database says of itself. */
export interface Identity {
  /** The cluster's system identifier. Null if the role may not read it. */
  readonly cluster: string | null;
  readonly oid: string;
  readonly name: string;
  /** The running server, unless that was only a replica of the one that is written. `started` is empty if it won't say. */
  readonly instance?: { readonly started: string; readonly listensOn: string };
}

/** A record's database. */
export interface Binding {
  readonly server: Identity;
  /** Absent where any address will do. */
  readonly target?: WriteTarget;
}

const CLUSTER = ifExecutable("pg_control_system", "(pg_catalog.pg_control_system()).system_identifier");
const STARTED = ifExecutable(
  "pg_postmaster_start_time",
  "pg_catalog.to_json(pg_catalog.timezone('UTC'::pg_catalog.text, pg_catalog.pg_postmaster_start_time()))",
);
const ADDRESS = ifExecutable("inet_server_addr", "pg_catalog.concat(pg_catalog.inet_server_addr(), ' ')");

/** A subquery that gives one Identity. */
export const IDENTITY = `(select ${CLUSTER} as cluster, oid::pg_catalog.text, datname::pg_catalog.text as name,
    pg_catalog.json_build_object(
      'started', coalesce(${STARTED}, '""')::pg_catalog.json,
      'listensOn', pg_catalog.concat(${ADDRESS}, pg_catalog.current_setting('port'))
    ) as instance
  from pg_catalog.pg_database where datname operator(pg_catalog.=) pg_catalog.current_database() offset 0)`;

export function targetOf({ target: { endpoint, via }, profile, environment }: Destination): WriteTarget {
  return { host: endpoint.host, port: endpoint.port, database: endpoint.database, ...via, profile, environment };
}

const addressOf = ({ host, port, database, ssh, container }: WriteTarget): string =>
  JSON.stringify([host?.toLowerCase(), port, database, ssh, container]);

/**
 * True of `identity` if it is the very server process that the record knew, by any address, or else a server that was
 * restarted at the same address. The server's own view of that address shows a tunnel that now leads elsewhere.
 */
function isBound(bindings: Bindings, { server, target }: Binding, here: WriteTarget): string {
  const is = (sql: string, value: string): string => `(${sql}) operator(pg_catalog.=) ${bindings.text(value)}`;
  const conditions = [is("identity.oid", server.oid)];
  if (server.cluster !== null) conditions.push(`(${is("identity.cluster", server.cluster)}) is not false`);
  if (!target) return allOf(conditions);

  const isSameAddress = addressOf(target) === addressOf(here);
  if (!server.instance) return allOf([...conditions, String(isSameAddress)]);
  const { instance } = server;
  const same = (field: keyof typeof instance): string =>
    is(`identity.instance operator(pg_catalog.->>) '${field}'::pg_catalog.text`, instance[field]);
  const isSameProcess = instance.started === "" ? "false" : same("started");
  return allOf([...conditions, `(${isSameProcess} or ${isSameAddress} and ${same("listensOn")})`]);
}

/** Gives one row if the connection reaches the record's database, and otherwise none. */
export function ifSameDatabase(binding: Binding, here: WriteTarget): Statement {
  return bound((bindings) => `select from ${IDENTITY} identity where ${isBound(bindings, binding, here)}`);
}

/** Gives the Identity of the record's database, and ends the transaction in any other. */
export function sameDatabase(binding: Binding, here: WriteTarget, what: "proposal" | "receipt"): Statement {
  const { server, target } = binding;
  const isElsewhere = target && addressOf(target) !== addressOf(here);
  const place = isElsewhere ? describeAddress(target) : `${server.name} on the server where it was made`;
  const advice =
    what === "receipt" ? "Connect to it, or add --moved if it is now here" : "Connect to it, or preview again here";
  const refusal = new Failure("invalid_request", `the ${what} belongs to another database, `);
  const statement = bound(
    (bindings) => `select identity.* from ${IDENTITY} identity where case when ${isBound(bindings, binding, here)}
      then true else ${raise(refusal, bindings.text(`${place}. ${advice}`))} is null end`,
  );
  return { ...statement, unscreened: true };
}
