// A connector's dead letters, and why they died. The server reads them all to answer, so it is asked only once.

import { path, withQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { pageOf, routeOf } from "../parts/health.js";
import { contents, glimpse } from "../parts/payload.js";
import { ago, badge, button, card, command, empty, facts, link, loaded, step, table } from "../parts/widgets.js";

/** @import { Connector, DeadLetters, Letter } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

const pageSize = 25;

/** @type {Record<string, string | undefined>} */
const meanings = {
  dead: "It has not gone through, and the connector will not read it again.",
  unparsed: "It is input that the source could make no record of.",
  uncommitted: "The sink has yet to commit its offset, and may read it again.",
  unsure: "The table's ledger cannot say whether it has landed since.",
  foreign: "Something other than the connector wrote it to the topic.",
};

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {Connector} connector
 */
export function deadTab(page, pipeline, connector) {
  const skip = Math.max(Number.parseInt(page.query.get("skip") ?? "", 10) || 0, 0);
  /** @type {Feed<DeadLetters>} */
  const feed = page.feeds.watch(withQuery(`${routeOf(pipeline, connector)}/dead`, { skip, limit: pageSize }));
  const from = (/** @type {number} */ first) => withQuery(`${pageOf(pipeline, connector)}/dead`, { skip: first });
  const refresh = button("Refresh", () => feed.refresh());
  return loaded(feed, "the dead letters", (dead) => {
    const total = Number(dead.outstanding);
    const settled = Number(dead.settled) > 0 && `A retry or a replay has settled ${plural(dead.settled, "letter")}. `;
    if (total === 0) {
      return empty("No dead letters", settled, "A record that the connector cannot take is kept here. ", refresh);
    }
    const reasons = table(dead.reasons, [
      ["Letters", (r) => count(r.letters), "number"],
      ["Share", (r) => h("progress", { value: r.letters, max: total, "aria-label": "Share" })],
      ["Reason", (r) => h("p.cause", {}, r.reason), "wide"],
    ]);
    const advice = h("p", {}, settled, "Once the pipeline is fixed, send the letters through it again:");
    const paging = [
      dead.letters.length > 0 && h("span.faint", {}, `${skip + 1}–${skip + dead.letters.length} of ${count(total)}`),
      step("Older", skip > 0 && from(Math.max(Math.min(skip, total) - pageSize, 0))),
      step("Newer", skip + pageSize < total && from(skip + pageSize)),
    ];
    return [
      card("Reasons", [reasons, h("div.body", {}, advice, command(dead.command))], refresh),
      card("Letters", letters(dead.letters), paging),
    ];
  });
}

/** @param {Letter[]} list */
function letters(list) {
  return table(list, [
    ["Died", (letter) => ago(letter.time), "tight"],
    ["Origin", (letter) => origin(letter.origin), "name"],
    ["State", (letter) => badge(letter.state === "dead" ? "bad" : "calm", letter.state)],
    ["Record and reason", letterDetails, "fill"],
  ]);
}

/** @param {Letter} letter */
function letterDetails(letter) {
  return h(
    "details",
    { "data-key": `${letter.origin} ${letter.time}` },
    h("summary.line", {}, glimpse(letter.value), h("p.cause.faint", {}, letter.reason)),
    facts({ Key: glimpse(letter.key), Value: contents(letter.value), State: meanings[letter.state] }),
  );
}

/**
 * A sink's letter names its record in the log, and a source's a split.
 * @param {string} text
 */
function origin(text) {
  const [, topic, partition, offset] = /^([\w.-]+)\/(\d+)@(\d+)$/.exec(text) ?? [];
  const code = h("code", {}, text);
  return topic ? link(path`/topics/${topic}/records/${partition}/${offset}`, code) : code;
}
