// The console's entry: it draws the page that the address names, and again after every answer.

import { here, match } from "./lib/address.js";
import { h, show } from "./lib/dom.js";
import { Feeds } from "./lib/feeds.js";
import { connection, disconnected, masthead, signIn } from "./parts/shell.js";
import { empty, heading, link } from "./parts/widgets.js";
import { clusterView } from "./views/cluster.js";
import { connectorView } from "./views/connector.js";
import { groupsView, groupView } from "./views/groups.js";
import { pipelinesView } from "./views/pipelines.js";
import { recordView } from "./views/records.js";
import { topicsView, topicView } from "./views/topics.js";

/** @import { Cluster, Status } from "./lib/answers.js" */
/** @import { Child } from "./lib/dom.js" */
/** @import { Feed } from "./lib/feeds.js" */

/**
 * What a view draws from.
 * @typedef {object} Page
 * @property {URLSearchParams} query
 * @property {Feeds} feeds
 * @property {Feed<Status>} status
 * @property {Feed<Cluster>} cluster
 * @property {() => void} redraw
 */

/** @type {Record<string, (page: Page, ...names: string[]) => Child>} */
const views = {
  "/": pipelinesView,
  "/pipelines/*/*": connectorView,
  "/pipelines/*/*/*": connectorView,
  "/topics": topicsView,
  "/topics/*": topicView,
  "/topics/*/*": topicView,
  "/topics/*/records/*/*": recordView,
  "/groups": groupsView,
  "/groups/*": groupView,
  "/cluster": clusterView,
};

const feeds = new Feeds(redraw);

/** @param {Page} page */
function view(page) {
  for (const [pattern, draw] of Object.entries(views)) {
    const names = match(pattern, here().path);
    if (names) return draw(page, ...names);
  }
  return [heading("Not found"), empty("There is no such page", link("/", "Go to the pipelines"))];
}

function redraw() {
  /** @type {Feed<Status>} */
  const status = feeds.watch("/status?history=true", { every: 1000, patience: 6000 });
  if (status.error?.status === 401) {
    show(document.body, signIn(status));
  } else if (status.data) {
    const page = { query: here().query, feeds, status, cluster: feeds.watch("/cluster", { every: 3000 }), redraw };
    const main = h(`main.${status.error ? "stale" : ""}`, { tabindex: -1 }, view(page));
    show(document.body, masthead(page), h("div", { role: "alert" }, disconnected(status)), main);
  } else {
    show(document.body, connection(status));
  }
  feeds.sweep();
  document.title = [document.querySelector("main h1")?.textContent, "Logchute"].filter(Boolean).join(" · ");
  if (document.activeElement === document.body) document.getElementById("token")?.focus();
}

let shownPath = here().path;
addEventListener("hashchange", () => {
  redraw();
  for (const form of document.forms) form.reset(); // To the values in the new address.
  const moved = here().path !== shownPath;
  if (moved) scrollTo(0, 0);
  // The keyboard starts a new page at its top, as it does this one if what had the focus is gone.
  const focused = document.activeElement;
  if (focused === document.body || (moved && !focused?.closest(".tabs"))) {
    document.querySelector("main")?.focus({ preventScroll: true });
  }
  shownPath = here().path;
});
redraw();
