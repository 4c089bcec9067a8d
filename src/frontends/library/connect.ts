import * as z from "zod";
import { flagSchemas } from "../../connect/flags-schema.ts";
import { NAMING_OUR_KEYS } from "../../connect/misnamed.ts";
import type { ConnectionFlags } from "../../protocol/connection-flags.ts";
import { OPTIONS_SHAPE } from "../fields.ts";
import { remoteFor } from "../remote/remote.ts";
import type { ServerSettings } from "../remote/settings.ts";
import { isObject, validated } from "../validate.ts";
import { Client, checked } from "./client.ts";
import { commandMethods, transaction } from "./methods.ts";
import type { Database, Settings } from "./types.ts";

// Callers in plain JavaScript have no compiler, so everything that they pass is checked.
const flags = z.strictObject({ ...flagSchemas, server: z.string(), token: z.string() }, NAMING_OUR_KEYS).partial();
const settings = z.strictObject(OPTIONS_SHAPE).omit({ stream_rows: true });

/**
 * Connects, by a connection string as psql takes it or by the connection flags in snake case. With `{}`, the
 * AFPSQL_* and PG* variables decide. `defaults` stand for each call that doesn't say otherwise.
 */
export async function connect(
  connection: string | (ConnectionFlags & ServerSettings),
  defaults: Settings = {},
): Promise<Database> {
  // An undefined one is most likely a variable that isn't set, and must not fall back to some other database.
  const given = isObject(connection) ? connection : { dsn_secret: connection ?? "" };
  const client = checked(() => {
    const { server = "server" in given ? "" : undefined, token, ...own } = validated(flags, given);
    return new Client(own, validated(settings, defaults), remoteFor({ server, token }, own, process.env));
  });
  await client.open();
  return {
    ...commandMethods(client),
    transaction: (work, options = {}) => transaction(client, work, options),
    close: () => client.close(),
  };
}
