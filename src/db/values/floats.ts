// Floats that come in binary, written with the digits that PostgreSQL prints by default.
import type { Writer } from "./scalars.ts";

interface FloatFormat {
  /** Of the significand, with its leading bit. */
  readonly bits: number;
  /** The smallest value is 2 to this power. */
  readonly minExponent: number;
  /** From this power of ten on, PostgreSQL writes an exponent. */
  readonly scientificFrom: number;
}

const FLOAT4: FloatFormat = { bits: 24, minExponent: -149, scientificFrom: 6 };
const FLOAT8: FloatFormat = { bits: 53, minExponent: -1074, scientificFrom: 15 };

export function binaryFloatText(source: Buffer, start: number, end: number): string {
  const isFloat4 = end - start === 4;
  const value = isFloat4 ? source.readFloatBE(start) : source.readDoubleBE(start);
  return Number.isFinite(value) ? floatText(value, isFloat4 ? FLOAT4 : FLOAT8) : String(value);
}

export const writeBinaryFloat: Writer = (out, source, start, end) => {
  const text = binaryFloatText(source, start, end);
  // JSON has no number for NaN and the infinities.
  const json = /\d$/.test(text) ? text : `"${text}"`;
  out.length += out.reserve(json.length).write(json, out.length, "latin1");
};

function floatText(value: number, format: FloatFormat): string {
  if (value < 0 || Object.is(value, -0)) return `-${floatText(-value, format)}`;
  if (value === 0) return "0";
  // JavaScript chooses the same digits for a double, unless they lie just halfway to the next one.
  const decimal = format === FLOAT8 && value < 2 ** 53 ? value : shortest(value, format);
  const [digits, power] = (typeof decimal === "number" ? decimal.toExponential() : decimal).split("e") as [
    string,
    string,
  ];
  const exponent = Number(power);
  if (exponent >= -4 && exponent < format.scientificFrom) return String(Number(decimal));
  return `${digits}e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;
}

/** As `1.5e3`: of the decimals that are nearer to the value than to any other float, the shortest, then the nearest. */
function shortest(value: number, { bits, minExponent }: FloatFormat): string {
  let magnitude = Math.floor(Math.log2(value));
  if (2 ** magnitude > value) magnitude--;
  const exponent = Math.max(magnitude - bits + 1, minExponent);
  // The value is `quarters * up / down` units of `10 ** power`, and the next float is four quarters away.
  const quarters = BigInt(value / 2 ** exponent) * 4n;
  let power = Math.floor((exponent - 2) * Math.log10(2));
  const scale = (twos: number, tens: number): bigint => (10n ** BigInt(Math.max(tens, 0))) << BigInt(Math.max(twos, 0));
  const up = scale(exponent - 2, -power);
  let down = scale(2 - exponent, power);
  const isNearerBelow = value === 2 ** magnitude && exponent > minExponent;
  let least = ((quarters - (isNearerBelow ? 1n : 2n)) * up) / down + 1n;
  let most = ((quarters + 2n) * up - 1n) / down;
  while ((least + 9n) / 10n <= most / 10n) {
    [least, most, down] = [(least + 9n) / 10n, most / 10n, down * 10n];
    power++;
  }
  const whole = (quarters * up) / down;
  const excess = ((quarters * up) % down) * 2n - down;
  const nearest = excess > 0n || (excess === 0n && whole % 2n === 1n) ? whole + 1n : whole;
  const digits = String(nearest < least ? least : nearest > most ? most : nearest);
  return `${digits[0]}${digits.length > 1 ? "." : ""}${digits.slice(1)}e${power + digits.length - 1}`;
}
