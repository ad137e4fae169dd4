// The pieces that pages are made of.

import { withQuery } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { age, count, instant } from "../lib/format.js";

/** @import { Child } from "../lib/dom.js" */
/** @import { Feed } from "../lib/feeds.js" */
/** @import { Page } from "../main.js" */
/** @typedef {"good" | "warn" | "bad" | "calm"} Tone */

/**
 * @param {string} to A page's address, without the #.
 * @param {Child} text
 */
export function link(to, text) {
  return h("a", { href: `#${to}` }, text);
}

/**
 * @param {string} text
 * @param {(event: Event) => void} onclick
 */
export function button(text, onclick) {
  return h("button", { type: "button", onclick }, text);
}

/**
 * A link that looks like a button. With nowhere to go it stays in place, and keeps the focus if it has it.
 * @param {string} text
 * @param {string | false | undefined} to
 */
export function step(text, to) {
  return h("a.button", to ? { href: `#${to}` } : { role: "link", "aria-disabled": "true", tabindex: -1 }, text);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h(`span.badge.${tone}`, {}, text);
}

/**
 * @param {string} title
 * @param {{trail?: Child, beside?: Child, actions?: Child}} [parts] The trail leads here from a section.
 */
export function heading(title, { trail, beside, actions } = {}) {
  return h(
    "header.heading",
    {},
    trail ? h("p.trail", {}, trail) : undefined,
    h("h1", {}, title),
    beside,
    h("div.actions", {}, actions),
  );
}

/**
 * @param {string} base
 * @param {Record<string, string>} titles By the last part of each tab's address. The first's is empty.
 * @param {string} current
 */
export function tabs(base, titles, current) {
  const tab = (/** @type {[string, string]} */ [name, title]) =>
    h("a", { href: name ? `#${base}/${name}` : `#${base}`, "aria-current": name === current && "page" }, title);
  return h("nav.tabs", { "aria-label": "Views" }, Object.entries(titles).map(tab));
}

/**
 * @param {string} title
 * @param {Child} body
 * @param {Child} [aside]
 */
export function card(title, body, aside) {
  const header = h("header", {}, h("h2", {}, title), h("div.actions", {}, aside));
  return h("section.card", { "aria-label": title, "data-key": title }, header, body);
}

/**
 * @param {Tone} tone
 * @param {Child} title
 * @param {string} [cause] The server's own words.
 * @param {Child} [advice]
 */
export function notice(tone, title, cause, advice) {
  return h(
    `div.notice.${tone}`,
    {},
    h("strong", {}, title),
    cause && h("p.cause", {}, cause),
    advice ? h("p", {}, advice) : undefined,
  );
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function empty(title, ...advice) {
  return h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));
}

/**
 * Draws a feed's answer, or says that it is awaited or why there is none.
 * @template T
 * @param {Feed<T>} feed
 * @param {string} what
 * @param {(data: T) => Child} draw
 */
export function loaded({ data, error, time }, what, draw) {
  const older = data !== undefined && `What is below is ${age(time)} old.`;
  return h(
    "div.stack",
    {},
    // The shell speaks for a server that is away.
    error && !(older && error.status === 0) && notice("bad", `Cannot show ${what}`, error.message, older),
    data !== undefined ? draw(data) : !error && h("p.loading", { role: "status" }, `Loading ${what}…`),
  );
}

/** @param {[label: string, value: Child, note?: Child][]} figures */
export function tiles(figures) {
  return h(
    "dl.tiles",
    {},
    figures.map(([label, value, note]) =>
      h("div", {}, h("dt", {}, label), h("dd", {}, h("b", {}, value), " ", h("span", {}, note))),
    ),
  );
}

/** @param {Record<string, Child>} entries Those with no value are left out. */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value !== undefined && value !== false);
  return h(
    "dl.facts",
    {},
    given.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/**
 * @template T
 * @param {T[]} rows
 * @param {[title: string, cell: (row: T) => Child, style?: string][]} columns A style is the classes of its cells.
 * @param {number} [total] How many rows there are, if the server lists only some.
 */
export function table(rows, columns, total = rows.length) {
  const titles = columns.map(([title, , style = ""]) => h(`th.${style}`, { scope: "col" }, title));
  const cells = (/** @type {T} */ row) => columns.map(([, cell, style = ""]) => h(`td.${style}`, {}, cell(row)));
  const body = rows.map((row) => h("tr", {}, cells(row)));
  return h(
    "div.table",
    {},
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
    total > rows.length && h("p.faint", {}, `These are the first ${count(rows.length)} of ${count(total)}.`),
  );
}

/** @param {string} time */
export function ago(time) {
  return h("time", { datetime: time, title: instant(time) }, `${age(time)} ago`);
}

/**
 * A form whose fields become the parameters of a page. To send the same ones twice is to ask again.
 * @param {Page} page
 * @param {string} base
 * @param {Child[]} fields
 */
export function queryForm(page, base, ...fields) {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const values = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
    const hash = `#${withQuery(base, Object.fromEntries(values.map(([name, value]) => [name, String(value)])))}`;
    if (hash === location.hash) page.feeds.refresh();
    else location.hash = hash;
  };
  return h("form.query", { onsubmit, "data-key": base }, fields);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string | null} value
 * @param {string} placeholder
 */
export function field(label, name, value, placeholder) {
  const attributes = { name, value: value ?? "", placeholder, autocomplete: "off", spellcheck: "false" };
  return h("label.grow", {}, label, h("input", attributes));
}

/**
 * A command for a terminal.
 * @param {string} text
 */
export function command(text) {
  const copy = (/** @type {Event} */ event) => {
    const code = /** @type {Element} */ (event.target).previousElementSibling;
    if (code) getSelection()?.selectAllChildren(code);
    // Where the clipboard is refused or missing, as over plain HTTP, the selection is ready for the reader's own keys.
    navigator.clipboard?.writeText(text).catch(() => {});
  };
  return h("div.command", {}, h("code", {}, text), button("Copy", copy));
}
