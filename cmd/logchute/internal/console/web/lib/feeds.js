// Keeps answers fresh for as long as the page on show asks for them. A view is then a plain function of its feeds.

import { call, now } from "./api.js";

/** @import { ApiError } from "./api.js" */
/** @typedef {{every?: number, patience?: number}} Schedule In milliseconds. Without `every`, a feed is read once. */

/**
 * The latest answer of one route. After a failure it has both the error and the answer before.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  data;
  /** @type {ApiError | undefined} */
  error;
  /** When `data` came. */
  time = 0;
  #request = new AbortController();
  #timer = 0;
  #path;
  #schedule;
  #changed;

  /**
   * @param {string} path
   * @param {Schedule} schedule
   * @param {() => void} changed
   */
  constructor(path, schedule, changed) {
    this.#path = path;
    this.#schedule = schedule;
    this.#changed = changed;
  }

  /** Asks now. The next question is timed from the answer, so that questions never pile up. */
  async refresh() {
    this.stop();
    this.#request = new AbortController();
    const { signal } = this.#request;
    try {
      this.data = await call("GET", this.#path, { patience: this.#schedule.patience, signal });
      this.error = undefined;
      this.time = now();
    } catch (error) {
      if (signal.aborted) return;
      this.error = /** @type {ApiError} */ (error);
    }
    const passing = this.error && (this.error.status === 0 || this.error.status >= 500);
    this.#later(this.#schedule.every ?? (passing ? 3000 : undefined));
    this.#changed();
  }

  /** @param {number | undefined} delay */
  #later(delay) {
    if (delay === undefined || this.error?.status === 401) return;
    this.#timer = setTimeout(() => (document.hidden ? this.#later(500) : this.refresh()), delay);
  }

  stop() {
    this.#request.abort();
    clearTimeout(this.#timer);
  }
}

export class Feeds {
  /** @type {Map<string, Feed<any>>} */
  #feeds = new Map();
  /** @type {Set<string>} */
  #watched = new Set();
  #changed;

  /** @param {() => void} changed Is called after each answer. */
  constructor(changed) {
    this.#changed = changed;
  }

  /**
   * @param {string} path
   * @param {Schedule} [schedule]
   * @returns {Feed<any>}
   */
  watch(path, schedule = {}) {
    const key = `${schedule.every} ${path}`;
    let feed = this.#feeds.get(key);
    if (!feed) {
      feed = new Feed(path, schedule, this.#changed);
      this.#feeds.set(key, feed);
      feed.refresh();
    }
    this.#watched.add(key);
    return feed;
  }

  /** Ends the feeds that nothing has watched since the last sweep. */
  sweep() {
    for (const [key, feed] of this.#feeds) {
      if (this.#watched.has(key)) continue;
      feed.stop();
      this.#feeds.delete(key);
    }
    this.#watched.clear();
  }

  refresh() {
    for (const feed of this.#feeds.values()) feed.refresh();
  }
}
