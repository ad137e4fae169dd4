// Addresses, of routes and of pages. All that a page shows follows from the part of its address after the #.

/** @typedef {Record<string, string | number | null | undefined>} Query */

/**
 * Writes a path with each name escaped, as in path`/topics/${name}`.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} names
 */
export function path(parts, ...names) {
  return String.raw(parts, ...names.map(encodeURIComponent));
}

/**
 * Adds the parameters that have a value.
 * @param {string} base
 * @param {Query} query
 */
export function withQuery(base, query) {
  const given = Object.entries(query).map(([name, value]) => [name, String(value ?? "").trim()]);
  const text = new URLSearchParams(given.filter(([, value]) => value !== "")).toString();
  return text ? `${base}?${text}` : base;
}

/** Returns the path and the parameters of the page on show. */
export function here() {
  const [, where, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { path: where || "/", query: new URLSearchParams(query) };
}

/**
 * Returns the names that stand where a pattern has a `*`, if a path fits it.
 * @param {string} pattern
 * @param {string} where
 */
export function match(pattern, where) {
  const found = new RegExp(`^${pattern.replaceAll("*", "([^/]+)")}$`).exec(where);
  try {
    return found?.slice(1).map(decodeURIComponent);
  } catch {
    return undefined; // A stray %.
  }
}
