// A spreadsheet runs a cell that starts like a formula, and shows it as text if an apostrophe comes first.

/** Text that already starts with apostrophes gets one more, so that taking one off always gives the value back. */
const FORMULA = /^[' ]*[-=+@\t\r\n＝＋－＠]/;

export const looksLikeFormula = (text: string): boolean => FORMULA.test(text);

export const unguarded = (cell: string): string => (cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell);
