// Which database a proposal was read from, and the settings under which its values read back unchanged.
import type { Statement } from "../db/statement.ts";
import { IDENTITY, type Identity } from "./target.ts";

export interface Server extends Identity {
  readonly major: number;
  readonly intervalStyle: string;
  readonly monetary: string;
}

// Compiling our one-off queries would take far longer than running them.
const OWN_SETTINGS = `set_config('jit', 'off', true) as jit,
  set_config('extra_float_digits', greatest(current_setting('extra_float_digits')::int, 1)::text, true) as digits`;

/** Gives one Server. Without row_security, a read that a policy would filter fails instead. */
export const BEGIN_READING: Statement = {
  sql: `select identity.*,
      current_setting('server_version_num')::int / 10000 as major,
      current_setting('IntervalStyle') as "intervalStyle", current_setting('lc_monetary') as monetary
    from (select set_config('row_security', 'off', true), ${OWN_SETTINGS} offset 0) settings, ${IDENTITY} identity`,
};

export function adopting({ intervalStyle, monetary }: Server): Statement {
  return {
    sql: `select set_config('IntervalStyle', $1, true), set_config('lc_monetary', $2, true), ${OWN_SETTINGS}`,
    params: [intervalStyle, monetary],
  };
}
