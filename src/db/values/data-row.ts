/** The body of a DataRow message, for values that didn't come in one. */
export function dataRow(values: readonly (Buffer | null)[]): Buffer {
  const body = Buffer.allocUnsafe(values.reduce((size, value) => size + 4 + (value?.length ?? 0), 2));
  let at = body.writeUInt16BE(values.length);
  for (const value of values) {
    at = body.writeInt32BE(value?.length ?? -1, at);
    at += value?.copy(body, at) ?? 0;
  }
  return body;
}
