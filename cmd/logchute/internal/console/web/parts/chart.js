// Charts of a connector's history. They are stretched to fit, so their text is HTML beside the drawing.

import { h, svg } from "../lib/dom.js";
import { duration, instant, rough } from "../lib/format.js";

/** @import { Sample } from "../lib/answers.js" */

/**
 * @typedef {object} Measure
 * @property {string} title
 * @property {"rate" | "lag"} colour
 * @property {(sample: Sample) => number | undefined} of
 * @property {(value: number) => string} write
 */

/** @type {Measure} */
export const rate = { title: "Records a second", colour: "rate", of: (s) => s.rate, write: rough };
/** @type {Measure} */
export const lag = { title: "Lag in records", colour: "lag", of: (s) => s.lag && Number(s.lag.records), write: rough };
/** @type {Measure} */
export const delay = { title: "Lag in time", colour: "lag", of: (s) => s.lag?.seconds, write: duration };

const shortestSpan = 60_000;

/**
 * Places samples in a square of 100, with the latest at its right edge. One with no value has no `y`.
 * @param {Sample[]} history
 * @param {Measure} measure
 */
function plot(history, measure) {
  const times = history.map((sample) => Date.parse(sample.time));
  const end = times.at(-1) ?? 0;
  const span = Math.max(end - (times[0] ?? 0), shortestSpan);
  const peak = Math.max(0, ...history.map((sample) => measure.of(sample) ?? 0));
  const top = roundUp(peak);
  const points = history.map((sample, i) => {
    const value = measure.of(sample);
    const y = value === undefined ? undefined : 100 - (100 * value) / top;
    return { time: times[i], value, x: 100 - (100 * (end - times[i])) / span, y };
  });
  return { points, span, peak, top };
}

/**
 * Returns a round figure, with a round half, that is not below `value`.
 * @param {number} value
 */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * ([2, 4, 6, 8].find((multiple) => multiple * unit >= value) ?? 10);
}

/**
 * Draws a line with the area under it, and leaves a gap where nothing was measured.
 * @param {ReturnType<typeof plot>} plotted
 * @param {Measure} measure
 * @param {Element[]} extras
 */
function drawing({ points, peak, span }, measure, extras = []) {
  let line = "";
  let area = "";
  for (const [i, { x, y }] of points.entries()) {
    if (y === undefined) continue;
    const first = points[i - 1]?.y === undefined;
    const last = points[i + 1]?.y === undefined;
    const [across, down] = [x.toFixed(2), y.toFixed(2)];
    line += `${first ? "M" : "L"}${across} ${down}`;
    area += `${first ? `M${across} 100` : ""}L${across} ${down}${last ? "V100Z" : ""}`;
  }
  const label = `${measure.title}: at most ${measure.write(peak)} in the last ${duration(span / 1000)}`;
  return svg(
    `svg.plot.${measure.colour}`,
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("path.grid", { d: extras.length > 0 ? "M0 0H100M0 50H100M0 100H100" : "M0 100H100" }),
    svg("path.area", { d: area }),
    svg("path.line", { d: line }),
    extras,
  );
}

/**
 * @param {Sample[] | undefined} history
 * @param {Measure} measure
 */
export function sparkline(history, measure) {
  return drawing(plot(history ?? [], measure), measure);
}

/**
 * A chart with axes, which gives a sample's figure when it is pointed at.
 * @param {Sample[] | undefined} history
 * @param {Measure} measure
 */
export function chart(history, measure) {
  const plotted = plot(history ?? [], measure);
  const { points, span, top } = plotted;
  const probes = points.map(({ x, time, value }, i) => {
    const left = points[i - 1]?.x ?? x;
    const text = `${value === undefined ? "not measured" : measure.write(value)} at ${instant(time)}`;
    return svg("rect.probe", { x: left, y: 0, width: x - left, height: 100 }, svg("title", {}, text));
  });
  const labels = (/** @type {string[]} */ ...texts) => texts.map((text) => h("span", {}, text));
  return h(
    "div.chart",
    {},
    h("div.scale", { "aria-hidden": "true" }, labels(measure.write(top), measure.write(top / 2), "0")),
    drawing(plotted, measure, probes),
    h("div.period", { "aria-hidden": "true" }, labels(`${duration(span / 1000)} ago`, "now")),
  );
}
