// One source or sink.

import { path } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { age, count, duration, rough, unknown } from "../lib/format.js";
import { chart, delay, lag, rate } from "../parts/chart.js";
import { faultNotice, pageOf, stateBadge } from "../parts/health.js";
import { orderButtons, orderFailure } from "../parts/orders.js";
import { ago, card, empty, facts, heading, link, table, tabs } from "../parts/widgets.js";
import { deadTab } from "./dead.js";
import { replayTab } from "./replay.js";
import { tableTab } from "./table.js";

/** @import { Connector, Counter } from "../lib/answers.js" */
/** @import { Page } from "../main.js" */

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {string} name
 */
export function connectorView(page, pipeline, name, tab = "") {
  const connector = page.status.data?.pipelines
    .find((p) => p.name === pipeline)
    ?.connectors.find((c) => c.name === name);
  const trail = [link("/", "Pipelines"), ` / ${pipeline}`];
  if (!connector) {
    const advice = "It may have been renamed or removed, or another worker may run it.";
    return [heading(name, { trail }), empty("This process has no such connector", advice)];
  }
  /** @type {Record<string, string>} */
  const titles = connector.table
    ? { "": "Activity", table: "Table", dead: "Dead letters", replay: "Replay" }
    : { "": "Activity", dead: "Dead letters" };
  const draw =
    Object.hasOwn(titles, tab) && { "": activityTab, table: tableTab, dead: deadTab, replay: replayTab }[tab];
  return [
    heading(name, { trail, beside: stateBadge(connector), actions: orderButtons(page, pipeline, connector) }),
    faultNotice(connector),
    orderFailure(page, connector),
    tabs(pageOf(pipeline, connector), titles, tab),
    draw ? draw(page, pipeline, connector) : empty("There is no such view", "Choose one above."),
  ];
}

/** @type {[Counter, string, sinksOnly?: boolean][]} */
const counters = [
  ["read", "Records read"],
  ["landed", "Landed"],
  ["filtered", "Filtered out by transforms"],
  ["dead", "Sent to the dead letters"],
  ["rescued", "Landed with values in _rescued", true],
  ["late", "Landed in a period already complete", true],
  ["tombstones", "Tombstones passed over", true],
  ["files", "Files written", true],
  ["errors", "Failed tries"],
];

/**
 * @param {Page} _page
 * @param {string} _pipeline
 * @param {Connector} connector
 */
function activityTab(_page, _pipeline, connector) {
  const { history, lag: behind } = connector;
  const isSink = connector.kind === "sink";
  const figure = (/** @type {string} */ text) => h("b.figure", {}, text);
  const counted = table(
    counters.filter(([, , sinksOnly]) => isSink || !sinksOnly),
    [
      ["What", ([, title]) => title],
      ["Count", ([name]) => count(connector.counters[name]), "number"],
    ],
  );
  return [
    h(
      "div.abreast",
      {},
      card(rate.title, chart(history, rate), figure(rough(connector.rate))),
      isSink && card(lag.title, chart(history, lag), figure(count(behind?.records))),
      isSink && card(delay.title, chart(history, delay), figure(behind ? duration(behind.seconds) : unknown)),
    ),
    h("div.abreast", {}, card("Details", details(connector)), card("Since the process started", counted)),
  ];
}

/** @param {Connector} connector */
function details(connector) {
  const { kind, topics, location, group, progress, last_commit: committed, last_error: fault } = connector;
  return facts({
    Type: `${connector.type} ${kind}`,
    State: `${connector.state} for ${age(connector.since)}`,
    [kind === "sink" ? "Reads" : "Writes"]: topics.map((topic, i) => [
      i > 0 && ", ",
      link(path`/topics/${topic}`, topic),
    ]),
    Location: location && h("code", {}, location),
    Group: link(path`/groups/${group}`, group),
    Progress: progress && [
      h("progress", { value: progress.done, max: progress.size, "aria-label": "Progress" }),
      ` ${Math.floor((100 * Number(progress.done)) / Number(progress.size))}%`,
    ],
    "Last commit": committed ? ago(committed) : "none yet",
    "Last error": fault ? [ago(fault.time), !fault.active && ", and over", h("p.cause", {}, fault.message)] : "none",
  });
}
