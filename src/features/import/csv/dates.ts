// Nothing but ISO 8601 reaches PostgreSQL, which would read 03/04/2026 by its DateStyle and "today" by its clock.
import { advice, flag } from "../../../protocol/hint.ts";
import type { CsvOptions } from "./options.ts";
import { type Spelt, Unreadable } from "./spellings.ts";

export type DateKind = "date" | "timestamp" | "timestamptz";

const DAY = String.raw`\d{4}-\d\d-\d\d`;
const CLOCK = String.raw`[ T]\d\d:\d\d:\d\d(?:\.\d+)?`;

/** As PostgreSQL prints them. */
export const PLAIN_DATES: Readonly<Record<DateKind, string>> = {
  date: DAY,
  timestamp: DAY + CLOCK,
  timestamptz: String.raw`${DAY}${CLOCK}(?:Z|[-+]\d\d(?::\d\d)?)?`,
};

const TIME =
  /(?:,?\s+(?:at\s+)?|T)(\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*([ap]\.?m\.?)?\s*(Z|UTC|GMT|[-+]\d[\d:]{0,7}|[a-z]{3,5}|[a-z]+\/[\w/-]+)?$/i;
const NUMERIC = /^(\d+)(?:([-/.]) ?(\d\d?)\2 ?(\d+)\.?|[年년] ?(\d\d?)[月월] ?(\d\d?)[日일])$/;
const LONGEST = 80;

const NOT_A_DATE = new Unreadable("is not a date");
const SERIAL_NUMBER = new Unreadable(
  "is not a date: it looks like a spreadsheet's serial number",
  "Format the spreadsheet's cells as dates, and save it again.",
);
const SHORT_YEAR = new Unreadable(
  "has a year of two digits",
  advice`To read years of two digits as 1970 to 2069, give ${flag("date_order", "dmy")}, mdy or ymd.`,
);

export function readDate(cell: string, kind: DateKind, order: CsvOptions["date_order"]): Spelt {
  if (/^[-+]?infinity$/i.test(cell)) return cell;
  if (cell.length > LONGEST) return NOT_A_DATE;
  const era = cell.endsWith(" BC") ? " BC" : "";
  const text = cell.slice(0, cell.length - era.length).normalize("NFKC");
  const [written = "", clock, half = "", zone = ""] = TIME.exec(text) ?? [];
  // PostgreSQL would drop both without a word.
  if (kind === "date" && clock && /[1-9]|p/i.test((half ? clock.replace(/^12/, "") : clock) + half)) {
    return new Unreadable("has a time of day, which a date can't hold");
  }
  if (kind === "timestamp" && !/^(Z|UTC|GMT|[-+][0:]+|)$/i.test(zone)) {
    return new Unreadable("has a time zone, which a timestamp without time zone can't hold");
  }
  const parts = clock && kind !== "date" ? [clock.replace(",", "."), half.replaceAll(".", ""), zone] : [];
  const time = parts.map((part) => part && ` ${part}`).join("") + era;
  return readDay(text.slice(0, text.length - written.length), time, order);
}

function readDay(text: string, time: string, order: CsvOptions["date_order"]): Spelt {
  const iso = (year: string, month: string | number, day: string): string | undefined => {
    const isValid = Number(month) >= 1 && Number(month) <= 12 && Number(day) >= 1 && Number(day) <= 31;
    if (!isValid || year.length === 1 || year.length === 3) return undefined;
    const century = year.length > 2 ? "" : Number(year) < 70 ? "20" : "19";
    return `${century}${year}-${String(month).padStart(2, "0")}-${day.padStart(2, "0")}${time}`;
  };
  if (/^\d{8}$/.test(text))
    return (/^[12]/.test(text) && iso(text.slice(0, 4), text.slice(4, 6), text.slice(6))) || NOT_A_DATE;
  if (/^\d{5}([.,]\d+)?$/.test(text)) return SERIAL_NUMBER;
  const numbers = NUMERIC.test(text) ? text.match(/\d+/g) : undefined;
  if (numbers) {
    const [first, second, third] = numbers as unknown as [string, string, string];
    if (first.length >= 4) return iso(first, second, third) ?? NOT_A_DATE;
    if (third.length === 2 && !order) return SHORT_YEAR;
    if (third.length <= 2 && order === "ymd") return iso(first, second, third) ?? NOT_A_DATE;
    const [dmy, mdy] = [iso(third, second, first), iso(third, first, second)];
    return dmy === mdy ? (dmy ?? NOT_A_DATE) : { dmy, mdy };
  }
  const words = text
    .toLowerCase()
    .replace(/(?<=\d)(st|nd|rd|th|er)\b|\b(of|de)\b|^(mon|tue|wed|thu|fri|sat|sun)[a-z]*/g, "");
  const [name = "", otherName] = words.match(/\p{L}+/gu) ?? [];
  const [first, second, third] = words.match(/\d+/g) ?? [];
  const month = monthNumbers().get(name);
  if (!month || otherName || !first || !second || third) return NOT_A_DATE;
  if (first.length < 4 && second.length < 4 && !order) return SHORT_YEAR;
  const isYearFirst = first.length >= 4 || (second.length < 4 && order === "ymd");
  return (isYearFirst ? iso(first, month, second) : iso(second, month, first)) ?? NOT_A_DATE;
}

/** No name in these languages means two different months. */
const LANGUAGES = ["en-US", "en-GB", "de", "fr", "es", "it", "pt", "nl"];
let months: Map<string, number> | undefined;

function monthNumbers(): Map<string, number> {
  months ??= new Map(
    LANGUAGES.flatMap((language) =>
      (["long", "short"] as const).flatMap((month) => {
        const { format } = new Intl.DateTimeFormat(language, { month, timeZone: "UTC" });
        const nameOf = (index: number): string => format(Date.UTC(2000, index)).toLowerCase().replace(".", "");
        return Array.from({ length: 12 }, (_, index) => [nameOf(index), index + 1] as const);
      }),
    ),
  );
  return months;
}
