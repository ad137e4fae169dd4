// A table's columns and its latest commits.

import { path, withQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { bytes, count, plural } from "../lib/format.js";
import { pageOf, routeOf } from "../parts/health.js";
import { ago, badge, card, empty, link, loaded, step, table } from "../parts/widgets.js";

/** @import { Column, Commit, Commits, Connector, Span, Table } from "../lib/answers.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

const [fewCommits, mostCommits] = [20, 200];

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {Connector} sink
 */
export function tableTab(page, pipeline, sink) {
  const route = routeOf(pipeline, sink);
  const limit = page.query.has("more") ? mostCommits : fewCommits;
  /** @type {Feed<Table>} */
  const described = page.feeds.watch(`${route}/table`, { every: 10_000 });
  /** @type {Feed<Commits>} */
  const history = page.feeds.watch(`${route}/commits?limit=${limit}`, { every: 10_000 });
  const more = history.data?.more && limit < mostCommits && step("Show more", `${pageOf(pipeline, sink)}/table?more`);
  return loaded(described, "the table", ({ exists, columns, format, location }) => {
    if (!exists) return empty("There is no table yet", "The sink makes it at ", h("code", {}, location), ".");
    return [
      card("Schema", schema(columns), h("code.faint", {}, `${format} at ${location}`)),
      card("Latest commits", loaded(history, "the commits", commits), more),
    ];
  });
}

/** @param {Column[]} columns */
function schema(columns) {
  if (columns.length === 0) return empty("No columns yet", "They come with the first commit.");
  return table(columns, [
    ["Column", (c) => h("code.tree", {}, "  ".repeat(c.depth), c.name)],
    ["Type", (c) => h("code", {}, c.type)],
    ["Stored in", (c) => (c.partition ? badge("calm", "folder names") : h("span.faint", {}, "files"))],
  ]);
}

/** @param {Commits} history */
function commits(history) {
  if (history.commits.length === 0) return empty("Nothing is committed yet", "The sink commits when it next flushes.");
  return table(history.commits, [
    ["Commit", (c) => [c.number, " ", c.rewritten && badge("calm", "rewritten")], "tight"],
    ["Made", (c) => ago(c.time), "tight"],
    ["Contents", commitDetails, "wide"],
    ["Rows", (c) => count(c.rows), "number"],
    ["Rescued values", (c) => count(c.rescued), "number"],
    ["Dead", (c) => count(c.dead), "number"],
    ["Size", (c) => bytes(c.bytes), "number"],
  ]);
}

/** @param {Commit} commit */
function commitDetails({ number, ranges, range_count: rangeCount, files, file_count: fileCount }) {
  const hidden = rangeCount - ranges.length + fileCount - files.length;
  return h(
    "details",
    { "data-key": number },
    h(
      "summary",
      {},
      `${plural(fileCount, "file")} from ${plural(rangeCount, "range")} `,
      ranges.some((range) => range.gap) && badge("warn", "gap"),
    ),
    h(
      "ul",
      {},
      ranges.map((r) => h("li", {}, `${r.topic}/${r.partition}, offsets `, offsets(r), r.gap && ` skipped: ${r.gap}`)),
      files.map((f) => h("li", {}, h("code", {}, f.path), ` ${plural(f.rows, "row")}, ${bytes(f.bytes)}`)),
      hidden > 0 && h("li.faint", {}, `and ${count(hidden)} more`),
    ),
  );
}

/**
 * A span's first and last offsets, as a link to its records.
 * @param {Span} span
 */
export function offsets({ topic, partition, from, to }) {
  if (BigInt(from) >= BigInt(to)) return h("span.faint", {}, "no records");
  const records = withQuery(path`/topics/${topic}`, { partition, from, order: "oldest" });
  return link(records, h("code", {}, `${from} to ${BigInt(to) - 1n}`));
}
