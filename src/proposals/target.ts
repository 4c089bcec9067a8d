import type { Terms, WriteTarget } from "./frames.ts";

export function describeAddress({ database, host, port, container, ssh }: WriteTarget): string {
  const server = port === undefined ? host : `${host}:${port}`;
  return `${database} at ${server}${container ? ` in the container ${container}` : ""}${ssh ? ` through ssh ${ssh}` : ""}`;
}

export function describeTerms({ profile, environment }: Terms): string {
  const named = (what: string, name?: string): string => (name === undefined ? `no ${what}` : `the ${what} "${name}"`);
  return `${named("profile", profile)} and ${named("environment", environment)}`;
}
