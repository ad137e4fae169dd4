// What surrounds every page, and what stands in for one until the server has let the console in.

import { here } from "../lib/address.js";
import { token } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { age } from "../lib/format.js";
import { clusterTrouble, pipelineTrouble } from "./health.js";
import { badge, button, notice } from "./widgets.js";

/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */

function brand() {
  return h("a.brand", { href: "#/" }, h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }), "Logchute");
}

/** @param {Page} page */
export function masthead(page) {
  const current = here().path.split("/")[1] || "pipelines";
  const section = (/** @type {string} */ name, /** @type {string} */ to, troubled = false) =>
    h(
      "a",
      { href: `#${to}`, "aria-current": name.toLowerCase() === current && "page" },
      name,
      troubled && h("span.alarm", { role: "img", "aria-label": "needs attention" }, "!"),
    );
  const signOut = () => {
    token.forget();
    location.reload();
  };
  return h(
    "header.masthead",
    {},
    h("button.skip", { type: "button", onclick: () => document.querySelector("main")?.focus() }, "Skip to the content"),
    brand(),
    h(
      "nav",
      { "aria-label": "Sections" },
      section("Pipelines", "/", pipelineTrouble(page).length > 0),
      section("Topics", "/topics"),
      section("Groups", "/groups"),
      section("Cluster", "/cluster", clusterTrouble(page) !== undefined),
    ),
    h(
      "div.actions",
      {},
      page.status.error ? badge("bad", "Disconnected") : badge("good", "Live"),
      token.get() !== null && button("Sign out", signOut),
    ),
  );
}

/** @param {Feed<unknown>} status */
export function disconnected({ error, time }) {
  if (!error) return undefined;
  return h(
    "p.disconnected",
    {},
    h("strong", {}, `Logchute is not available: ${error.message}. `),
    "The console keeps trying. ",
    // A screen reader would announce the alert again each second.
    h("span", { "aria-hidden": "true" }, `What is below is ${age(time)} old.`),
  );
}

/** @param {Feed<unknown>} status */
export function connection({ error }) {
  return h(
    "main.gate",
    {},
    brand(),
    error
      ? notice("bad", "Logchute is not available", error.message, "The console keeps trying.")
      : h("p.faint", { role: "status" }, "Connecting…"),
  );
}

/** @param {Feed<unknown>} status */
export function signIn(status) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    token.set(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim());
    status.refresh();
  };
  // A header can carry nothing but ASCII.
  const input = { id: "token", name: "token", type: "password", required: true, pattern: "[ -~]+" };
  return h(
    "main.gate",
    { "data-key": "sign-in" },
    brand(),
    h(
      "form.card",
      { onsubmit },
      h("h1", {}, "Sign in"),
      h(
        "p.faint",
        {},
        "Give the token that the process was started with, or the one in http.token in its data directory. Only this tab keeps it.",
      ),
      h("label", {}, "Token", h("input", { ...input, autocomplete: "current-password" })),
      token.get() !== null && h("p.refusal", { role: "alert" }, "The server refused that token."),
      h("button.primary", {}, "Sign in"),
    ),
  );
}
