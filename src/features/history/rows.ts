// Rows that come from the store and not from a server, as a `result` or a stream.

import type { Context } from "../../core/context.ts";
import { cancelled } from "../../protocol/errors.ts";
import type { ResultEndFrame, ResultFrame } from "../../protocol/frames.ts";
import { type Hint, spell } from "../../protocol/hint.ts";
import { encodeJson } from "../../protocol/json.ts";
import { RawJson } from "../../protocol/raw-json.ts";

/** `types` has each column's type by its name. `whenCut` says how to get the rows that a cap leaves out. */
export async function resultOf<Name extends string>(
  types: Readonly<Record<Name, string>>,
  found: AsyncIterable<Partial<Record<NoInfer<Name>, unknown>>>,
  { options, emit, caller, signal }: Context,
  whenCut: Hint,
): Promise<ResultFrame | ResultEndFrame> {
  const names = Object.keys(types) as Name[];
  const columns = names.map((name) => ({ name, type: types[name] }));
  const { stream_rows: streams } = options;
  const [maxRows, maxBytes] = streams
    ? [options.batch_rows, options.batch_bytes]
    : [options.inline_max_rows, options.inline_max_bytes];
  const trace = { row_count: 0, payload_bytes: 0 };
  let [batch, bytes] = [[] as string[], 0];
  const rows = (): RawJson => new RawJson(`[${batch.join(",")}]`);
  const flush = async (): Promise<void> => {
    if (batch.length > 0) await emit({ code: "result_rows", rows: rows(), rows_batch_count: batch.length });
    [batch, bytes] = [[], 0];
  };
  const result = (): ResultFrame => ({
    code: "result",
    command_tag: `ROWS ${batch.length}`,
    columns,
    rows: rows(),
    row_count: batch.length,
    trace,
  });

  if (streams) await emit({ code: "result_start", columns });
  for await (const row of found) {
    if (signal?.aborted) throw cancelled();
    const values = names.map((name) => [name, row[name] ?? null]);
    const json = encodeJson(options.rows === "arrays" ? values.map(([, value]) => value) : Object.fromEntries(values));
    const size = Buffer.byteLength(json);
    const cap =
      batch.length >= maxRows
        ? { truncated_at_rows: maxRows }
        : bytes + size > maxBytes && { truncated_at_bytes: maxBytes };
    if (cap && !streams) return { ...result(), truncated: true, ...cap, hint: spell(whenCut, caller.spelling) };
    if (cap) await flush();
    batch.push(json);
    bytes += size;
    trace.row_count++;
    trace.payload_bytes += size;
  }
  if (!streams) return result();
  await flush();
  return { code: "result_end", command_tag: `ROWS ${trace.row_count}`, trace };
}
