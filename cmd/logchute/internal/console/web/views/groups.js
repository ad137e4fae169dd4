// Consumer groups, and how far behind each is.

import { path } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, unknown } from "../lib/format.js";
import { badge, card, empty, heading, link, loaded, notice, table, tiles } from "../parts/widgets.js";

/** @import { Group, Groups } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

/** @param {Group} group */
function state({ state, error }) {
  if (error) return badge("bad", "unknown");
  if (state.includes("Rebalance")) return badge("warn", "rebalancing");
  return badge(state === "Stable" ? "good" : "calm", state.toLowerCase());
}

/** @param {Page} page */
export function groupsView(page) {
  /** @type {Feed<Groups>} */
  const feed = page.feeds.watch("/groups", { every: 5000 });
  return [
    heading("Consumer groups"),
    loaded(feed, "the groups", ({ groups, total, warning }) => {
      const list = table(
        groups,
        [
          ["Group", (g) => link(path`/groups/${g.name}`, g.name), "name"],
          ["State", state],
          ["Topics", (g) => g.topics.join(", ") || unknown, "name"],
          ["Members", (g) => count(g.members), "number"],
          ["Lag in offsets", (g) => count(g.lag), "number"],
        ],
        total,
      );
      return [
        warning && notice("warn", "The list may be short", warning),
        total > 0
          ? h("section.card", {}, list)
          : empty("There are no groups yet", "Connectors and consumers make them."),
      ];
    }),
  ];
}

/**
 * @param {Page} page
 * @param {string} name
 */
export function groupView(page, name) {
  /** @type {Feed<Group>} */
  const feed = page.feeds.watch(path`/groups/${name}`, { every: 3000 });
  return [
    heading(name, { trail: link("/groups", "Consumer groups"), beside: feed.data && state(feed.data) }),
    loaded(feed, "the group", (group) => [
      group.error && notice("bad", "The group's coordinator gave an error", group.error),
      tiles([
        ["Members", count(group.members)],
        ["Partitions", count(group.partitions)],
        ["Lag", count(group.lag), "offsets"],
      ]),
      card("Positions", positions(group)),
    ]),
  ];
}

/** @param {Group} group */
function positions(group) {
  if (!group.positions?.length) return empty("None", "The group holds no partition, and has committed no offset.");
  return table(
    group.positions,
    [
      [
        "Partition",
        (p) => link(path`/topics/${p.topic}?partition=${p.partition}`, `${p.topic}/${p.partition}`),
        "name",
      ],
      ["Member", (p) => h("code", {}, p.member ?? unknown), "name"],
      ["Committed offset", (p) => p.offset ?? unknown, "number"],
      ["End offset", (p) => p.end ?? unknown, "number"],
      ["Lag", (p) => count(p.lag), "number"],
    ],
    group.partitions,
  );
}
