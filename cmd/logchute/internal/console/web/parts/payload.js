// Shows the bytes of keys, values and headers, always as text.

import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { indent } from "../lib/json.js";

/** @import { Payload } from "../lib/answers.js" */

// Characters that are unseen, or that reorder their neighbours, but for the tab, the newline and the joiner of emoji.
const unseen = /((?:(?![\t\n\u200d])[\p{Cc}\p{Cf}\u2028\u2029]){1,64})/u;
// Larger values are shown plainly, since each piece of colour is an element.
const mostColoured = 64 << 10;
const longestLine = 400;

/**
 * Writes unseen characters as escapes, so that a record cannot pass for another.
 * @param {string} text
 */
function visible(text) {
  const escaped = (/** @type {string} */ run) =>
    [...run].map((character) => `\\u{${character.codePointAt(0)?.toString(16)}}`).join("");
  const parts = text.split(unseen).map((part, i) => (i % 2 ? escaped(part) : part));
  return text.length > mostColoured ? parts.join("") : parts.map((part, i) => (i % 2 ? h("mark", {}, part) : part));
}

/** @param {string} hex */
function spaced(hex) {
  return hex.replace(/..(?!$)/g, "$& ");
}

/**
 * The start of a payload, on one line.
 * @param {Payload | null} payload
 */
export function glimpse(payload) {
  if (!payload?.size) return h("i.faint", {}, payload ? "empty" : "null");
  const start = payload.data.slice(0, longestLine);
  const cut = start.length < payload.data.length || payload.shown < payload.size;
  return h("code", {}, payload.binary ? [h("i.faint", {}, "hex "), spaced(start)] : visible(start), cut && "…");
}

/**
 * All of a payload that the server sent.
 * @param {Payload | null} payload
 * @param {boolean} [raw] Leaves JSON as it was written.
 */
export function contents(payload, raw = false) {
  if (!payload?.size) return glimpse(payload);
  const { data, binary, size, shown } = payload;
  const pieces = raw || binary || shown < size || size > mostColoured ? undefined : indent(data);
  const text = pieces?.map((piece) => h(`span.json-${piece.kind}`, {}, visible(piece.text)));
  return h(
    "div.payload",
    {},
    h("pre", {}, text ?? (binary ? spaced(data) : visible(data))),
    binary && h("p.faint", {}, "It is not UTF-8, so it is shown in hexadecimal."),
    shown < size && h("p.faint", {}, `These are the first ${count(shown)} of ${plural(size, "byte")}.`),
  );
}
