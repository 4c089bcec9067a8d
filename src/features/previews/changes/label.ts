// The column by which a person would know a row.
import { columnNames, type Relation } from "../tables/table.ts";

const LABELS = ["email", "name", "title", "slug", "label", "username", "handle", "last_name", "sku"];
const IMPERSONAL = /^(title|label|sku)$/i;
/** These are personal in a table of people. */
const NAMING = /^(name|slug)$/i;
const PEOPLE =
  /user|person|people|customer|client|member|account|profile|contact|employee|staff|author|patient|student|teacher|doctor|driver|guest|buyer|seller|owner|player|subscriber|recipient|candidate|applicant|lead|tenant|agent|admin/i;
const OF_A_PERSON =
  /mail|phone|mobile|birth|dob$|^age$|gender|ssn|passw|salary|address|(first|last|full|user|sur)_?name/i;

/** It is one that the role can read. One that may identify a person is shown only if it is among those `touched`. */
export function labelOf({ name: table, columns, hidden }: Relation, touched: readonly string[]): string | undefined {
  const all = columnNames(columns);
  const holdsPeople = PEOPLE.test(table) || all.some((name) => OF_A_PERSON.test(name));
  const isImpersonal = (name: string): boolean => IMPERSONAL.test(name) || (NAMING.test(name) && !holdsPeople);
  const names = all.filter((name) => touched.includes(name) || (isImpersonal(name) && !hidden?.includes(name)));
  return LABELS.map((label) => names.find((name) => name.toLowerCase() === label)).find(Boolean);
}
