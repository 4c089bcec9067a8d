import type { Destination } from "../connect/target.ts";
import type { Terms, WriteTarget } from "./frames.ts";

export function targetOf({ target: { endpoint, via }, profile, environment }: Destination): WriteTarget {
  return { host: endpoint.host, port: endpoint.port, database: endpoint.database, ...via, profile, environment };
}

export const addressKey = ({ host, port, database, ssh, container }: WriteTarget): string =>
  JSON.stringify([host?.toLowerCase(), port, database, ssh, container]);

export const isSameAddress = (one: WriteTarget, other: WriteTarget): boolean => addressKey(one) === addressKey(other);

export function describeAddress({ database, host, port, container, ssh }: WriteTarget): string {
  const server = port === undefined ? host : `${host}:${port}`;
  return `${database} at ${server}${container ? ` in the container ${container}` : ""}${ssh ? ` through ssh ${ssh}` : ""}`;
}

export function describeTerms({ profile, environment }: Terms): string {
  const named = (what: string, name?: string): string => (name === undefined ? `no ${what}` : `the ${what} "${name}"`);
  return `${named("profile", profile)} and ${named("environment", environment)}`;
}
