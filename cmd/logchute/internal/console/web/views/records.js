// The record browser: a page of a topic's committed records, and one record in full.

import { path, withQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, instant } from "../lib/format.js";
import { contents, glimpse } from "../parts/payload.js";
import { card, empty, facts, field, heading, link, loaded, notice, queryForm, step, table } from "../parts/widgets.js";

/** @import { Query } from "../lib/address.js" */
/** @import { LogRecord, RecordPage, Topic } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

/**
 * Shows the newest records first, until a place to start from is chosen.
 * @param {Page} page
 * @param {Topic} topic
 */
export function recordsTab(page, topic) {
  const { partition, from, before, order, follow } = Object.fromEntries(page.query);
  const base = path`/topics/${topic.name}`;
  const route = withQuery(`${base}/records`, { partition, from, before });
  /** @type {Feed<RecordPage>} */
  const feed = page.feeds.watch(route, { every: follow ? 1000 : undefined });
  const { older, newer } = feed.data ?? {};
  const to = (/** @type {Query} */ query) => withQuery(base, { partition, ...query });

  const indexes = topic.placement.map((p) => p.partition).sort((a, b) => a - b);
  const choices = indexes.map((i) => h("option", { value: i, selected: String(i) === partition }, i));
  const form = queryForm(
    page,
    base,
    h("label", {}, "Partition", h("select", { name: "partition" }, h("option", { value: "" }, "All"), choices)),
    field("Start at", "from", from, "an offset, a time such as 2026-01-01T09:00:00Z, or 15m for that long ago"),
    h("input", { type: "hidden", name: "order", value: "oldest" }),
    h("button.primary", {}, "Show"),
  );
  const paging = [
    step("Oldest", to({ from: "earliest", order: "oldest" })),
    step("Older", older && to({ before: older, order })),
    step("Newer", newer && to({ from: newer, order })),
    step("Newest", to({ before: "latest" })),
    follow ? step("Stop following", to({})) : step("Follow", to({ follow: "true" })),
  ];
  const list = loaded(feed, "the records", ({ records }) => {
    if (records.length > 0) return recordTable(topic.name, order ? records : records.toReversed());
    if (older || newer) return empty("No records here", "There may be some that are older or newer.");
    return empty("No records", "Nothing committed is in the log here.");
  });
  return [
    topic.offline > 0 && notice("warn", "The records of offline partitions are left out"),
    card("Records", [form, list], paging),
  ];
}

/**
 * @param {string} topic
 * @param {LogRecord[]} records
 */
function recordTable(topic, records) {
  return table(records, [
    ["Partition", (r) => r.partition, "number"],
    ["Offset", (r) => link(path`/topics/${topic}/records/${r.partition}/${r.offset}`, r.offset), "number"],
    ["Time", (r) => instant(r.timestamp), "tight"],
    ["Key", (r) => h("div.line.key", {}, glimpse(r.key))],
    ["Value", (r) => h("div.line", {}, glimpse(r.value)), "fill"],
  ]);
}

/**
 * @param {Page} page
 * @param {string} topic
 * @param {string} partition
 * @param {string} offset
 */
export function recordView(page, topic, partition, offset) {
  const address = path`/topics/${topic}/records/${partition}/${offset}`;
  const raw = page.query.has("raw");
  /** @type {Feed<LogRecord>} */
  const feed = page.feeds.watch(address);
  return [
    heading(`Partition ${partition}, offset ${offset}`, {
      trail: [link("/topics", "Topics"), " / ", link(path`/topics/${topic}`, topic)],
      actions: step(
        "Read on from here",
        withQuery(path`/topics/${topic}`, { partition, from: offset, order: "oldest" }),
      ),
    }),
    loaded(feed, "the record", ({ timestamp, key, value, headers, header_count: headerCount }) => [
      card("Record", facts({ Time: instant(timestamp), Key: contents(key, true), Size: bytes(value?.size ?? 0) })),
      card(
        "Value",
        h("div.body", {}, contents(value, raw)),
        raw ? step("Indent JSON", address) : step("Show as written", `${address}?raw`),
      ),
      headerCount > 0 && card("Headers", headerTable(headers, headerCount)),
    ]),
  ];
}

/**
 * @param {LogRecord["headers"]} headers
 * @param {number} total
 */
function headerTable(headers, total) {
  return table(
    headers,
    [
      ["Name", (header) => glimpse(header.name), "name"],
      ["Value", (header) => contents(header.value, true), "wide"],
    ],
    total,
  );
}
