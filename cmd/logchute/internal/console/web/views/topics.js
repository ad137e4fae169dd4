// The topics, and one topic's partitions and settings.

import { path } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural, unknown } from "../lib/format.js";
import { tallyBadge } from "../parts/health.js";
import { badge, card, empty, field, heading, link, loaded, queryForm, table, tabs } from "../parts/widgets.js";
import { health, replicas } from "./cluster.js";
import { recordsTab } from "./records.js";

/** @import { Topic, Topics } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

/** @param {Page} page */
export function topicsView(page) {
  /** @type {Feed<Topics>} */
  const feed = page.feeds.watch("/topics", { every: 5000 });
  const sought = page.query.get("name") ?? "";
  const search = queryForm(page, "/topics", field("Name contains", "name", sought, ""), h("button", {}, "Filter"));
  return [
    heading("Topics"),
    loaded(feed, "the topics", ({ topics, total }) => {
      if (total === 0) return empty("There are no topics yet", "A pipeline or a Kafka client makes the first.");
      const found = topics
        .filter((topic) => topic.name.toLowerCase().includes(sought.toLowerCase()))
        .sort((a, b) => Number(a.internal) - Number(b.internal));
      const list = table(
        found,
        [
          [
            "Topic",
            (t) => [link(path`/topics/${t.name}`, t.name), " ", t.internal && badge("calm", "internal")],
            "name",
          ],
          ["Health", tallyBadge],
          ["Partitions", (t) => count(t.partitions), "number"],
          ["Replicas", (t) => count(t.replicas), "number"],
          ["Offsets held", (t) => count(t.offsets), "number"],
          ["Size", (t) => bytes(t.bytes), "number"],
        ],
        sought ? undefined : total,
      );
      const none = empty("No topic matches", `None of the ${count(topics.length)} listed has that in its name.`);
      return h("section.card", {}, search, found.length > 0 ? list : none);
    }),
  ];
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function topicView(page, name, tab = "") {
  /** @type {Feed<Topic>} */
  const feed = page.feeds.watch(path`/topics/${name}`, { every: 5000 });
  const summary = feed.data && `${plural(feed.data.partitions, "partition")} · ${bytes(feed.data.bytes)}`;
  return [
    heading(name, {
      trail: link("/topics", "Topics"),
      beside: feed.data && tallyBadge(feed.data),
      actions: h("span.faint", {}, summary),
    }),
    tabs(path`/topics/${name}`, { "": "Records", partitions: "Partitions", settings: "Settings" }, tab),
    loaded(feed, "the topic", (topic) => {
      if (tab === "partitions") return card("Partitions", partitions(topic));
      if (tab === "settings") return card("Settings", settings(topic));
      return tab === "" ? recordsTab(page, topic) : empty("There is no such view", "Choose one above.");
    }),
  ];
}

/** @param {Topic} topic */
function partitions(topic) {
  return table(
    topic.placement,
    [
      ["Partition", (p) => link(path`/topics/${p.topic}?partition=${p.partition}`, p.partition)],
      ["Health", health],
      ["Replicas", replicas],
      ["Start offset", (p) => p.start ?? unknown, "number"],
      ["End offset", (p) => p.end ?? unknown, "number"],
      ["Size", (p) => bytes(p.bytes), "number"],
    ],
    topic.partitions,
  );
}

/** @param {Topic} topic */
function settings(topic) {
  return table(topic.settings, [
    ["Setting", (s) => h("code", {}, s.name), "tight"],
    ["Value", (s) => h("code", {}, s.value), "tight"],
    ["From", (s) => (s.own ? badge("calm", "this topic") : h("span.faint", {}, "default"))],
  ]);
}
