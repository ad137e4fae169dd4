// Plans a replay, and gives the command that carries it out.

import { withQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural } from "../lib/format.js";
import { pageOf, routeOf } from "../parts/health.js";
import { card, command, empty, field, loaded, notice, queryForm, table, tiles } from "../parts/widgets.js";
import { offsets } from "./table.js";

/** @import { Connector, Plan, Span } from "../lib/answers.js" */
/** @import { Page } from "../main.js" */

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {Connector} sink
 */
export function replayTab(page, pipeline, sink) {
  const { query } = page;
  const option = (/** @type {string} */ name, /** @type {string} */ label) =>
    h("label.option", {}, h("input", { type: "checkbox", name, value: "true", checked: query.has(name) }), label);
  const form = queryForm(
    page,
    `${pageOf(pipeline, sink)}/replay`,
    field("From", "from", query.get("from") ?? "earliest", "earliest, 2h, 2026-01-01T09:00:00Z or 0:1200,1:950"),
    field("To", "to", query.get("to"), "the table's end"),
    h("button.primary", {}, "Show the plan"),
    h(
      "div.options",
      {},
      option("allow-fewer", "Go on if the log has fewer records than first landed, and lose the other rows"),
      option("restore", "Go on if files to replace are missing, and bring their rows back"),
    ),
  );
  const route = withQuery(`${routeOf(pipeline, sink)}/replay-plan`, Object.fromEntries(query));
  const advice = "A replay lands part of the log again with today's pipeline. Planning one changes nothing.";
  return [
    card("Range", form),
    query.has("from") ? loaded(page.feeds.watch(route), "the plan", plan) : empty("Choose where to start", advice),
  ];
}

/** @param {Plan} plan */
function plan(plan) {
  if (Number(plan.commits) === 0) return empty("Nothing to replay", "The sink has landed nothing from that range.");
  const retyped = plan.retyped.map(({ column, from, to }) => `${column}: ${from} → ${to}`).join("\n");
  const dropped = "Whatever the sink commits meanwhile is dropped, and it lands those records again.";
  const advice = h("p", {}, "Commits are replaced whole, so more may be replayed than was asked. To carry it out:");
  return [
    tiles([
      ["Reads again", count(plan.records), "records"],
      ["Replaces", count(plan.rows), "rows"],
      ["Files", count(plan.files), `of ${bytes(plan.bytes)} in all`],
      ["Commits", count(plan.commits)],
    ]),
    retyped && notice("warn", `The type of ${plural(plan.retyped.length, "column")} changes`, retyped, dropped),
    plan.missing.length > 0 && notice("warn", "The rows of these missing files come back", plan.missing.join("\n")),
    card("Plan", [ranges(plan), h("div.body", {}, advice, command(plan.command))]),
  ];
}

/** @param {Plan} plan */
function ranges(plan) {
  const partitionOf = (/** @type {Span} */ span) => `${span.topic}/${span.partition}`;
  const within = (/** @type {Span[]} */ spans) => (/** @type {string} */ partition) =>
    spans.filter((span) => partitionOf(span) === partition).map((span, i) => [i > 0 && ", ", offsets(span)]);
  return table(
    [...new Set(plan.ranges.map(partitionOf))],
    [
      ["Partition", (partition) => partition],
      ["Asked", within(plan.asked)],
      ["Replayed", within(plan.ranges)],
    ],
  );
}
