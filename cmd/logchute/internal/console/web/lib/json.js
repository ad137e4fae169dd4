// JSON by its tokens. JSON.parse alone would round a 64-bit number, and reorder or drop an object's keys.

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/g;
const deepestIndent = 24;

/**
 * Parses JSON, with each integer that a double cannot hold as a string of its digits.
 * @param {string} text
 * @returns {any}
 */
export function parseExactly(text) {
  const inexact = (/** @type {string} */ word) => /^-?\d+$/.test(word) && !Number.isSafeInteger(Number(word));
  return JSON.parse(text.replace(token, (word) => (inexact(word) ? `"${word}"` : word)));
}

/** @typedef {{kind: "key" | "string" | "literal" | "mark", text: string}} Piece */

/**
 * Indents JSON, and changes nothing but its white space. For anything else it returns undefined.
 * @param {string} text
 * @returns {Piece[] | undefined}
 */
export function indent(text) {
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  const words = text.match(token) ?? [];
  const opens = (/** @type {string} */ word) => word === "{" || word === "[";
  const closes = (/** @type {string} */ word) => word === "}" || word === "]";
  let depth = 0;
  const newline = (/** @type {number} */ step) => {
    depth += step;
    return `\n${"  ".repeat(Math.min(depth, deepestIndent))}`;
  };
  return words.map((word, i) => {
    if (opens(word)) return { kind: "mark", text: closes(words[i + 1]) ? word : word + newline(1) };
    if (closes(word)) return { kind: "mark", text: opens(words[i - 1]) ? word : newline(-1) + word };
    if (word === ",") return { kind: "mark", text: word + newline(0) };
    if (word === ":") return { kind: "mark", text: ": " };
    if (word.startsWith('"')) return { kind: words[i + 1] === ":" ? "key" : "string", text: word };
    return { kind: "literal", text: word };
  });
}
