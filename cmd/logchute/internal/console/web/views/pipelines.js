// The first page: whether data flows, and if not, why.

import { h } from "../lib/dom.js";
import { count, duration, plural, rough, sum, unknown } from "../lib/format.js";
import { flow } from "../parts/flow.js";
import { clusterTrouble, faultNotice, isPaused, pipelineTrouble } from "../parts/health.js";
import { orderFailure } from "../parts/orders.js";
import { badge, card, empty, heading, link, notice, tiles } from "../parts/widgets.js";

/** @import { Connector, Pipeline, Topics } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

/** @param {Page} page */
export function pipelinesView(page) {
  const pipelines = page.status.data?.pipelines ?? [];
  if (pipelines.length === 0) {
    const advice = ["Start one with ", h("code", {}, "logchute run pipeline.yaml"), ", or look at the "];
    return [
      heading("Pipelines"),
      clusterTrouble(page),
      empty("This process runs no pipelines", advice, link("/topics", "topics"), "."),
    ];
  }
  const refused = page.status.data?.reload?.error;
  const connectors = pipelines.flatMap((pipeline) => pipeline.connectors);
  return [
    heading("Pipelines", { beside: h("div.verdict", { role: "status" }, verdict(page, connectors)) }),
    clusterTrouble(page),
    refused && notice("warn", "The changed pipeline files were refused", refused, "The pipelines run on as they were."),
    connectors.map((connector) => [faultNotice(connector), orderFailure(page, connector)]),
    totals(connectors),
    pipelines.map((pipeline) => pipelineCard(page, pipeline)),
  ];
}

/**
 * @param {Page} page
 * @param {Connector[]} connectors
 */
function verdict(page, connectors) {
  const troubled = pipelineTrouble(page).length;
  const paused = connectors.filter(isPaused).length;
  if (page.status.error) return badge("calm", "Unknown");
  if (troubled > 0) return badge("bad", `${plural(troubled, "connector")} in trouble`);
  if (page.status.data?.unready) return badge("bad", "Not ready");
  if (page.cluster.data?.offline) return badge("bad", "Partitions are offline");
  if (paused > 0) return badge("warn", `${plural(paused, "connector")} paused`);
  if (connectors.some((c) => c.state === "starting")) return badge("calm", "Starting");
  if (connectors.some((c) => c.rate > 0)) return badge("good", "Data is flowing");
  if (connectors.some((c) => Number(c.lag?.records) > 0)) return badge("calm", "Records await their commit");
  return badge("calm", "Idle: no new records");
}

/** @param {Connector[]} connectors */
function totals(connectors) {
  const sinks = connectors.filter((c) => c.kind === "sink");
  const sources = connectors.filter((c) => c.kind === "source");
  const rate = (sources.length > 0 ? sources : sinks).reduce((total, c) => total + c.rate, 0);
  const lags = sinks.flatMap((c) => c.lag ?? []);
  const waiting = sum(lags.map((lag) => lag.records));
  const oldest = waiting > 0 ? `oldest ${duration(Math.max(...lags.map((lag) => lag.seconds)))}` : "records";
  return tiles([
    ["Reading", rough(rate), "records/s"],
    lags.length < sinks.length
      ? ["Waiting to land", unknown, "not measured"]
      : ["Waiting to land", count(waiting), oldest],
    ["Landed", count(sum(sinks.map((c) => c.counters.landed))), "since the start"],
    ["Dead letters", count(sum(connectors.map((c) => c.counters.dead))), "since the start"],
  ]);
}

/**
 * @param {Page} page
 * @param {Pipeline} pipeline
 */
function pipelineCard(page, pipeline) {
  /** @type {Feed<Topics>} */
  const topics = page.feeds.watch("/topics", { every: 5000 });
  return card(pipeline.name, flow(page, pipeline, topics.data?.topics ?? []), h("code.faint", {}, pipeline.file));
}
