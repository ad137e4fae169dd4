// The one place that talks to the server, and so the one that knows the token and the server's clock.

import { parseExactly } from "./json.js";

const tokenKey = "logchute-token";
let clockAhead = 0;

/** An answer that is not a success, or the lack of one. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status The HTTP status, or 0 if there was no answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The token lasts as long as the tab, and is never part of an address. */
export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (/** @type {string} */ value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

/** The server's time in milliseconds. Ages are measured by it, since the browser's clock may be wrong. */
export function now() {
  return Date.now() + clockAhead;
}

/**
 * Calls a route under /api/v1/. It throws only {@link ApiError}.
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {{patience?: number, signal?: AbortSignal}} [options] Patience is in milliseconds.
 * @returns {Promise<any>}
 */
export async function call(method, path, { patience = 45_000, signal } = {}) {
  const timeout = AbortSignal.timeout(patience);
  let response;
  let text;
  try {
    // The address is relative, so that a proxy may serve the console under a prefix.
    response = await fetch(`api/v1${path}`, {
      method,
      cache: "no-store",
      headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    text = await response.text();
  } catch {
    throw new ApiError(timeout.aborted ? `no answer came within ${patience / 1000} s` : "the connection failed", 0);
  }
  let body;
  try {
    body = text === "" ? {} : parseExactly(text);
  } catch {
    throw new ApiError(`the answer, with HTTP status ${response.status}, is not JSON`, response.status);
  }
  if (!response.ok) throw new ApiError(body?.error ?? `HTTP status ${response.status}`, response.status);
  if (path.startsWith("/status")) clockAhead = Date.parse(body.time) - Date.now();
  return body;
}
