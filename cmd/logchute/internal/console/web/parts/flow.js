// Draws a pipeline as sources → topics → sinks. A column shares its height evenly among its nodes, so the wires
// between columns need no measuring.

import { path } from "../lib/address.js";
import { h, svg } from "../lib/dom.js";
import { bytes, count, duration, plural, rough, unknown } from "../lib/format.js";
import { lag, rate, sparkline } from "./chart.js";
import { pageOf, stateBadge, tallyBadge, toneOf } from "./health.js";
import { orderButtons } from "./orders.js";
import { ago, link } from "./widgets.js";

/** @import { Connector, Pipeline, TopicSummary } from "../lib/answers.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Page } from "../main.js" */

/**
 * @param {Page} page
 * @param {Pipeline} pipeline
 * @param {TopicSummary[]} known
 */
export function flow(page, pipeline, known) {
  const sources = pipeline.connectors.filter((c) => c.kind === "source");
  const sinks = pipeline.connectors.filter((c) => c.kind === "sink");
  const topics = [...new Set(pipeline.connectors.flatMap((c) => c.topics))];
  const column = (/** @type {string} */ label, /** @type {Element[]} */ nodes, absent = "") =>
    h("div.column", { role: "group", "aria-label": label }, nodes.length > 0 ? nodes : h("p.node.absent", {}, absent));
  const node = (/** @type {Connector} */ connector) => connectorNode(page, pipeline.name, connector);
  const summaries = new Map(known.map((topic) => [topic.name, topic]));
  return h(
    "div.flow",
    {},
    column("Sources", sources.map(node), "No source here. Kafka clients or other pipelines write to the topics."),
    wires(sources, topics),
    column(
      "Topics",
      topics.map((name) => topicNode(name, summaries.get(name))),
    ),
    wires(sinks, topics),
    column("Sinks", sinks.map(node), "No sink here. Kafka clients or other pipelines read the topics."),
  );
}

/**
 * @param {Connector[]} connectors
 * @param {string[]} topics
 */
function wires(connectors, topics) {
  const middle = (/** @type {number} */ i, /** @type {unknown[]} */ all) => (100 * (i + 0.5)) / all.length;
  const lines = connectors.flatMap((connector, i) =>
    connector.topics.map((topic) => {
      const ends = [middle(i, connectors), middle(topics.indexOf(topic), topics)];
      const [from, to] = connector.kind === "source" ? ends : ends.reverse();
      const tone = toneOf(connector);
      const style = tone === "good" ? (connector.rate > 0 ? "good.moving" : "calm") : `${tone}.cut`;
      return { from, to, style };
    }),
  );
  return h(
    "div.wires",
    { "aria-hidden": "true" },
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      lines.map(({ from, to, style }) => svg(`path.wire.${style}`, { d: `M0 ${from}C45 ${from} 45 ${to} 88 ${to}` })),
    ),
    // Arrowheads are drawn apart, so as not to be stretched.
    svg(
      "svg",
      {},
      lines.map(({ to, style }) =>
        svg(`svg.${style}`, { x: "100%", y: `${to}%` }, svg("path.head", { d: "M-9 -5L-1 0L-9 5Z" })),
      ),
    ),
  );
}

/**
 * @param {string} name
 * @param {TopicSummary | undefined} topic
 */
function topicNode(name, topic) {
  return h(
    "article.node.topic",
    { "aria-label": `topic ${name}`, "data-key": name },
    h("p.kind", {}, "topic"),
    h("h3", {}, link(path`/topics/${name}`, name)),
    topic && h("p.faint", {}, `${plural(topic.partitions, "partition")} · ${bytes(topic.bytes)}`),
    topic && topic.offline + topic.under_replicated > 0 && tallyBadge(topic),
  );
}

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {Connector} connector
 */
function connectorNode(page, pipeline, connector) {
  const { name, kind, type, topics, history, counters, last_commit: committed } = connector;
  const gauge = (/** @type {string} */ figure, /** @type {string} */ unit, /** @type {Child} */ line) =>
    h("div.gauge", {}, h("p", {}, h("b", {}, figure), ` ${unit}`), line);
  const behind = connector.lag && Number(connector.lag.records) > 0 ? ` · ${duration(connector.lag.seconds)}` : "";
  return h(
    `article.node.${toneOf(connector)}`,
    { "aria-label": `${kind} ${name}`, "data-key": name },
    h(
      "header",
      {},
      h("h3", {}, link(pageOf(pipeline, connector), name)),
      h("p.kind", {}, `${type} ${kind}`),
      stateBadge(connector),
    ),
    h("p.route.faint", {}, `${kind === "source" ? "to" : "from"} ${topics.join(", ")}`),
    h(
      "div.gauges",
      {},
      gauge(rough(connector.rate), "records/s", sparkline(history, rate)),
      kind === "sink" &&
        gauge(connector.lag ? count(connector.lag.records) : unknown, `lag${behind}`, sparkline(history, lag)),
    ),
    h(
      "footer",
      {},
      h(
        "p.faint",
        {},
        committed ? ["Committed ", ago(committed)] : "No commit yet",
        Number(counters.dead) > 0 && [
          " · ",
          link(`${pageOf(pipeline, connector)}/dead`, `${count(counters.dead)} dead`),
        ],
      ),
      h("div.actions", {}, orderButtons(page, pipeline, connector)),
    ),
  );
}
