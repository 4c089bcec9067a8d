import { beforeAll, onTestFinished, vi } from "vitest";
import { connect } from "../../dist/index.js";
import { home } from "../support/afpsql.ts";
import { useDatabase } from "../support/database.ts";

export function useLibrary(schema: string) {
  const db = useDatabase(schema);
  beforeAll(() => {
    vi.stubEnv("AFPSQL_STATE_DIR", home);
  });
  const open = async (flags = {}) => {
    const opened = await connect({ dsn_secret: db.dsn, ...flags });
    onTestFinished(opened.close);
    return opened;
  };
  return { db, open };
}

export const errorOf = (call: Promise<unknown>) =>
  call.then(
    () => Promise.reject(new Error("the call succeeded")),
    (error) => error,
  );
