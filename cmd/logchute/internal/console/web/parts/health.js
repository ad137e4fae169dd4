// Judges connectors and the cluster, and says what is wrong with them.

import { path } from "../lib/address.js";
import { age, count, plural } from "../lib/format.js";
import { badge, link, notice } from "./widgets.js";

/** @import { Connector, Tally } from "../lib/answers.js" */
/** @import { Page } from "../main.js" */
/** @import { Tone } from "./widgets.js" */

/** @type {Record<string, Tone | undefined>} */
const tones = { running: "good", retrying: "bad", failed: "bad", degraded: "warn", pausing: "warn", paused: "warn" };

/** @type {Record<string, string | undefined>} */
const outlooks = {
  retrying: "It tries again by itself.",
  failed: "It has given up. Remove the cause, then restart it.",
  degraded: "It reads the rest of its input. Remove the cause, then restart it.",
};

/** @param {Connector} connector */
export function toneOf(connector) {
  return tones[connector.state] ?? "calm";
}

/** @param {Connector} connector */
export function stateBadge(connector) {
  return badge(toneOf(connector), connector.state);
}

/** @param {Connector} connector */
export function isPaused(connector) {
  return connector.state === "paused" || connector.state === "pausing";
}

/**
 * Returns the connectors that need an operator's attention.
 * @param {Page} page
 */
export function pipelineTrouble(page) {
  return (page.status.data?.pipelines ?? []).flatMap((p) => p.connectors).filter((c) => outlooks[c.state]);
}

/**
 * Says why a connector is in trouble, if it is.
 * @param {Connector} connector
 */
export function faultNotice(connector) {
  const { kind, group, state, last_error: fault } = connector;
  if (!outlooks[state]) return undefined;
  const title = `The ${kind} ${group} ${state === "failed" ? "has" : "is"} ${state}`;
  const began = `The trouble began ${age(fault?.since ?? connector.since)} ago.`;
  return notice(toneOf(connector), title, fault?.message, `${began} ${outlooks[state]}`);
}

/**
 * Says what is wrong with the brokers, if anything is.
 * @param {Page} page
 */
export function clusterTrouble({ status, cluster }) {
  if (status.error) return undefined;
  if (status.data?.unready) return notice("bad", "This process is not ready", status.data.unready);
  if (cluster.error) return notice("bad", "The brokers cannot be asked", cluster.error.message);
  if (!cluster.data) return undefined;
  const { brokers, offline, under_replicated: short } = cluster.data;
  const down = brokers.filter((broker) => !broker.up).length;
  const faults = [
    down > 0 && `${plural(down, "broker")} down`,
    offline > 0 && `${plural(offline, "partition")} offline`,
    short > 0 && `${plural(short, "partition")} under-replicated`,
  ].filter(Boolean);
  if (faults.length === 0) return undefined;
  const effect =
    offline > 0 ? "An offline partition can be neither read nor written." : "Every partition has a leader.";
  return notice(offline > 0 ? "bad" : "warn", link("/cluster", faults.join(", ")), undefined, effect);
}

/** @param {Tally} tally */
export function tallyBadge({ offline, under_replicated: short }) {
  if (offline > 0) return badge("bad", `${count(offline)} offline`);
  return short > 0 ? badge("warn", `${count(short)} under-replicated`) : badge("good", "healthy");
}

/**
 * The address of a connector's page.
 * @param {string} pipeline
 * @param {Connector} connector
 */
export function pageOf(pipeline, connector) {
  return path`/pipelines/${pipeline}/${connector.name}`;
}

/**
 * The start of the routes about a connector.
 * @param {string} pipeline
 * @param {Connector} connector
 */
export function routeOf(pipeline, connector) {
  return path`/pipelines/${pipeline}/connectors/${connector.name}`;
}
