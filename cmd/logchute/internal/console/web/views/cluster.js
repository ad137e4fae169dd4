// The brokers, and the partitions that are short of them.

import { path } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, count, unknown } from "../lib/format.js";
import { clusterTrouble } from "../parts/health.js";
import { badge, card, empty, heading, link, loaded, table, tiles } from "../parts/widgets.js";

/** @import { Broker, Cluster, Partition } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

/** @param {Page} page */
export function clusterView(page) {
  /** @type {Feed<Cluster>} */
  const feed = page.feeds.watch("/cluster?sizes=true", { every: 3000 });
  return [
    heading("Cluster", { actions: feed.data && h("code.faint", {}, feed.data.id) }),
    !feed.error && clusterTrouble(page),
    loaded(feed, "the cluster", (cluster) => [
      tiles([
        ["Brokers up", count(cluster.brokers.filter((broker) => broker.up).length), `of ${cluster.brokers.length}`],
        ["Partitions", count(cluster.partitions)],
        ["Under-replicated", count(cluster.under_replicated)],
        ["Offline", count(cluster.offline)],
      ]),
      card("Brokers", brokers(cluster.brokers)),
      card("Partitions in trouble", troubled(cluster)),
    ]),
  ];
}

/** @param {Broker[]} list */
function brokers(list) {
  return table(list, [
    ["Broker", (b) => b.id],
    ["State", (b) => (b.up ? badge("good", "up") : badge("bad", "down"))],
    ["Address", (b) => h("code", {}, b.address), "tight"],
    ["Rack", (b) => b.rack ?? unknown],
    ["Leads", (b) => count(b.leads), "number"],
    ["Replicas", (b) => count(b.replicas), "number"],
    ["Out of sync", (b) => count(b.out_of_sync), "number"],
    ["Size", (b) => bytes(b.bytes), "number"],
  ]);
}

/** @param {Cluster} cluster */
function troubled(cluster) {
  if (cluster.troubled.length === 0)
    return empty("None", "Every partition has a leader, and all its replicas in sync.");
  return table(
    cluster.troubled,
    [
      ["Partition", (p) => link(path`/topics/${p.topic}/partitions`, `${p.topic}/${p.partition}`)],
      ["Health", health],
      ["Replicas", replicas],
    ],
    cluster.offline + cluster.under_replicated,
  );
}

/** @param {Partition} partition */
export function health({ health }) {
  return badge(health === "healthy" ? "good" : health === "offline" ? "bad" : "warn", health);
}

/** @param {Partition} partition */
export function replicas({ replicas, leader, isr }) {
  return replicas.map((broker) => {
    if (broker === leader) return h("span.replica.good", {}, `#${broker} leader`);
    if (leader < 0) return h("span.replica.bad", {}, `#${broker} offline`);
    return isr.includes(broker)
      ? h("span.replica.calm", {}, `#${broker} in sync`)
      : h("span.replica.bad", {}, `#${broker} out of sync`);
  });
}
