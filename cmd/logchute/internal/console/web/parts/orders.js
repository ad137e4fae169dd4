// Pause, resume and restart: all that the console can change.

import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { isPaused, routeOf } from "./health.js";
import { button, notice } from "./widgets.js";

/** @import { Connector } from "../lib/answers.js" */
/** @import { Page } from "../main.js" */

/**
 * Each connector's order, while it is under way or once it has failed.
 * @type {Map<string, {verb: string, failure?: string}>}
 */
const orders = new Map();

/**
 * @param {Page} page
 * @param {string} pipeline
 * @param {Connector} connector
 */
export function orderButtons(page, pipeline, connector) {
  const last = orders.get(connector.group);
  const busy = last !== undefined && last.failure === undefined;
  const give = async (/** @type {string} */ verb) => {
    if (busy) return;
    orders.set(connector.group, { verb });
    page.redraw();
    try {
      await call("POST", `${routeOf(pipeline, connector)}/${verb}`);
      orders.delete(connector.group);
    } catch (error) {
      orders.set(connector.group, { verb, failure: /** @type {Error} */ (error).message });
    }
    page.status.refresh();
  };
  // A button that was truly disabled would lose the keyboard's focus.
  return [isPaused(connector) ? "Resume" : "Pause", "Restart"].map((text) => {
    const attributes = { "aria-label": `${text} ${connector.name}`, "aria-disabled": busy && "true" };
    return h("button", { ...attributes, type: "button", onclick: () => give(text.toLowerCase()) }, text);
  });
}

/**
 * @param {Page} page
 * @param {Connector} connector
 */
export function orderFailure(page, connector) {
  const last = orders.get(connector.group);
  if (last?.failure === undefined) return undefined;
  const dismiss = () => {
    orders.delete(connector.group);
    page.redraw();
  };
  const title = `The order to ${last.verb} ${connector.group} was not confirmed`;
  return h("div", { role: "alert" }, notice("bad", title, last.failure, button("Dismiss", dismiss)));
}
