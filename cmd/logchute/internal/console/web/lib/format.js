// Figures and times as people read them. Counts and offsets keep every digit; rates, sizes and ages are rounded.

import { now } from "./api.js";

/** @import { Int } from "./answers.js" */

export const unknown = "–";

const grouped = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Int | bigint | undefined} n */
export function count(n) {
  return n === undefined ? unknown : grouped.format(BigInt(n));
}

/**
 * @param {Int | bigint} n
 * @param {string} noun
 */
export function plural(n, noun) {
  return `${count(n)} ${noun}${BigInt(n) === 1n ? "" : "s"}`;
}

/** @param {Int[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, n) => total + BigInt(n), 0n);
}

/** @param {number} n */
export function rough(n) {
  if (n >= 10_000) return compact.format(n);
  return n > 0 && n < 10 ? String(Math.max(Number(n.toFixed(1)), 0.1)) : grouped.format(Math.round(n));
}

/** @param {Int | bigint | undefined} n */
export function bytes(n) {
  if (n === undefined) return unknown;
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  const power = Math.floor(Math.log2(Math.max(Number(n), 1)) / 10);
  return `${(Number(n) / 1024 ** power).toFixed(power && 1)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const s = Math.max(Math.round(seconds), 0);
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172_800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86_400)} days`;
}

/** @param {string | number} time */
export function age(time) {
  return duration((now() - new Date(time).getTime()) / 1000);
}

/**
 * Writes a time in UTC, as the console's fields and the command's flags read it.
 * @param {string | number} time RFC 3339, or milliseconds. A producer may have sent a number that is no date.
 */
export function instant(time) {
  const date = new Date(/^-?\d+$/.test(String(time)) ? Number(time) : time);
  return Number.isNaN(date.getTime()) ? `${time} ms` : date.toISOString();
}
