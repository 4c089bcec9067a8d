// Which database a proposal was read from, and the settings under which its values read back unchanged.
import type { Statement } from "../../../db/statement.ts";
import { IDENTITY, type Identity } from "../../../proposals/identity.ts";
import { EXACT_INPUT, type SessionSettings, setLocally, WITHOUT_JIT } from "./settings.ts";
import { infix } from "./sql-text.ts";

export interface SourceServer extends Identity {
  readonly major: number;
  readonly intervalStyle: string;
  readonly monetary: string;
  /** These change only how a value is printed. Absent in what 0.7 stored. */
  readonly printing?: SessionSettings;
}

/** Gives one SourceServer. Without row_security, a read that a policy would filter fails instead. */
export const BEGIN_READING: Statement = {
  sql: `select identity.*,
      ${infix("pg_catalog.current_setting('server_version_num')::int", "/", 10000)} as major,
      pg_catalog.current_setting('IntervalStyle') as "intervalStyle", pg_catalog.current_setting('lc_monetary') as monetary,
      pg_catalog.json_build_object('TimeZone', pg_catalog.current_setting('TimeZone'),
        'bytea_output', pg_catalog.current_setting('bytea_output')) as printing
    from (${setLocally({ ...WITHOUT_JIT, row_security: "off" }).sql} offset 0) settings, ${IDENTITY} identity`,
  unscreened: true,
};

/** From here on, a value's text is read as the server that printed it meant it. */
export const adopting = ({ intervalStyle, monetary }: SourceServer): Statement =>
  setLocally({
    ...WITHOUT_JIT,
    ...EXACT_INPUT,
    IntervalStyle: intervalStyle,
    lc_monetary: monetary,
  });

/** From here on, a value has the text that it had there, so that the two can be compared. */
export const printingAs = ({ printing = {} }: SourceServer): Statement => setLocally(printing);
