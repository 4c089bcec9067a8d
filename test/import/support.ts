import { afterAll } from "vitest";
import { tempFile } from "../support/afpsql.ts";
import { openQueue } from "../support/in-process.ts";

export const WRITE = { permission: "write" };

/** Commands on one session of `db`. Each resolves with its last frame, whose rows are parsed. */
export function useFiles(db) {
  const { queue, send } = openQueue(db.dsn);
  afterAll(() => queue.close());
  async function run(name, inputs, options = undefined) {
    const frame = (await send(name, inputs, options)).at(-1);
    return frame.rows ? { ...frame, rows: JSON.parse(frame.rows.toString()) } : frame;
  }
  return {
    run,
    load: (table, content, inputs = {}, options = WRITE) =>
      run("import", { table, file: tempFile("rows.csv", content), ...inputs }, options),
    query: (sql, declared, content, inputs = {}, options = undefined) =>
      run("query", { sql, input: [`${declared}=${tempFile("rows.csv", content)}`], ...inputs }, options),
  };
}

export const placesOf = ({ bad_rows }) => bad_rows?.map(({ line, column }) => `${line} ${column ?? ""}`.trim());
