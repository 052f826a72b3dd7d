// What several pages show. lit-html puts every value in as text, so nothing that a client wrote can become markup.

import { html, nothing } from "./vendor/lit-html.js";

/** @import { Json } from "./session.js" */

/**
 * @typedef {object} View One visit to a page.
 * @property {string} path
 * @property {string} id The part of the path after the page's name.
 * @property {URLSearchParams} query
 * @property {Json} kept What outlasts a refresh.
 * @property {() => void} redraw
 */

/** @typedef {(view: View) => Promise<() => unknown>} Page It reads, and gives a function that draws. */

/** @param {string} code */
export const words = (code) => code.replaceAll("_", " ");

/** @param {string} name */
export const capital = (name) => name[0].toUpperCase() + name.slice(1);

/** @param {number} count @param {string} thing */
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 90) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 5400 ? `${Number((seconds / 60).toFixed(1))} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

/** @param {string} at */
export function time(at) {
  const text = new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  return html`<time datetime=${at} title=${at}>${text}</time>`;
}

/** Adds amounts exactly. @param {string[]} amounts */
export function sumOfMoney(amounts) {
  const millionths = (/** @type {string} */ amount) =>
    BigInt(amount.replace(/\.(\d*)/, (_, part) => part.padEnd(6, "0")));
  const digits = String(amounts.reduce((sum, amount) => sum + millionths(amount), 0n)).padStart(7, "0");
  return `${digits.slice(0, -6)}.${digits.slice(-6).replace(/0{1,4}$/, "")}`;
}

/** @param {string} tone @param {unknown} text */
export const badge = (tone, text) => html`<span class="badge ${tone}">${text}</span>`;

/** @type {Record<string, string>} */
const TONES = { ready: "good", failed: "bad", checking: "warn", submitted: "info" };

/** @param {string} state */
export const stateBadge = (state) => badge(TONES[state] ?? "dim", state);

/** @param {string} path @param {Json} [query] */
export const href = (path, query) => (query ? `#${path}?${new URLSearchParams(query)}` : `#${path}`);

/** An id is shown whole, so that it can be pasted into the search. @param {string} id */
export const taskLink = (id) => html`<a href=${href(`/tasks/${id}`)}><code>${id}</code></a>`;

/** @param {string} id */
export const tenantLink = (id) => html`<a class="name" href=${href(`/tenants/${id}`)} title=${id}>${id}</a>`;

/** @param {string} title @param {unknown} beside @param {unknown} content */
export const card = (title, beside, content) =>
  html`<section class="card"><div class="row"><h2>${title}</h2>${beside}</div>${content}</section>`;

/** @param {Json[]} rows @param {Record<string, (row: Json) => unknown>} columns @param {unknown} whenEmpty */
export function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return html`<p class="empty">${whenEmpty}</p>`;
  const cells = (/** @type {Json} */ row) =>
    Object.entries(columns).map(([name, cell]) => html`<td data-column=${name}><div>${cell(row) ?? "–"}</div></td>`);
  return html`<div class="scroll"><table class=${Object.keys(columns).length > 4 ? "wide" : ""}>
    <thead><tr>${Object.keys(columns).map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr class=${row.gone ? "gone" : ""}>${cells(row)}</tr>`)}</tbody>
  </table></div>`;
}

/** @param {Record<string, unknown>} facts */
export const factList = (facts) =>
  html`<dl>${Object.entries(facts).map(([name, value]) => (value ? html`<dt>${name}</dt><dd>${value}</dd>` : nothing))}</dl>`;

/** @param {string} color */
export const dot = (color) => html`<span class="dot" .style=${`background: ${color}`}></span>`;

/** @param {[number, string][]} parts Sizes, and colours. @param {string} label */
export function bar(parts, label, kind = "") {
  const part = (/** @type {[number, string]} */ [size, color]) =>
    size > 0 ? html`<i .style=${`flex-grow: ${size}; background: ${color}`}></i>` : nothing;
  return html`<div class="bar ${kind}" role="img" aria-label=${label}>${parts.map(part)}</div>`;
}

/**
 * Keeps a list's rows where they were first drawn. One that has left the list stays, marked as `gone`, and new ones wait
 * until they are asked for.
 * @param {View} view @param {string} list @param {Json[]} fresh @param {(row: Json) => string} [name]
 */
export function steady({ kept }, list, fresh, name = (row) => row.id) {
  const byName = new Map(fresh.map((row) => [name(row), row]));
  /** @type {Json[]} */
  const rows = (kept[list]?.length ? kept[list] : fresh).map(
    (/** @type {Json} */ row) => byName.get(name(row)) ?? { ...row, gone: true },
  );
  kept[list] = rows;
  const left = rows.filter((row) => row.gone).length;
  const added = fresh.length - (rows.length - left);
  const update = () => {
    kept[list] = null;
    dispatchEvent(new Event("refresh"));
  };
  const label = added > 0 ? `Show ${added} new` : "Update the list";
  return {
    rows,
    update: html`<button class="update ${added + left > 0 ? "" : "unseen"}" @click=${update}>${label}</button>`,
  };
}

/** Where the page that is shown starts. The address keeps every earlier page's too, for going back. @param {View} view */
export const after = ({ query }) => query.getAll("after").at(-1);

/** @param {View} view @param {string | null} next */
export function pager({ path, query }, next) {
  const earlier = query.getAll("after");
  const link = (/** @type {string[]} */ starts, /** @type {string} */ text, kind = "") => {
    const others = [...query].filter(([name]) => name !== "after");
    return html`<a class=${kind} href=${href(path, [...others, ...starts.map((start) => ["after", start])])}>${text}</a>`;
  };
  return html`<div class="row">${earlier.length > 0 ? link(earlier.slice(0, -1), "← Previous") : nothing}
    ${next ? link([...earlier, next], "Next →", "end") : nothing}</div>`;
}

/**
 * A form whose values go into the page's address.
 * @param {View} view
 * @param {Record<string, { label: string, type?: string, choices?: Record<string, string> }>} fields
 */
export function filters({ path, query }, fields) {
  const go = (/** @type {HTMLFormElement} */ form) => {
    const values = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    location.hash = href(
      path,
      values.filter(([, value]) => value),
    );
  };
  const onSubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    go(/** @type {HTMLFormElement} */ (event.target));
  };
  const controls = Object.entries(fields).map(([name, { label, type, choices }]) => {
    if (!choices)
      return html`<label>${label}<input name=${name} type=${type ?? "text"} value=${query.get(name) ?? ""} /></label>`;
    const options = Object.entries(choices).map(
      ([value, text]) => html`<option value=${value} ?selected=${value === query.get(name)}>${text}</option>`,
    );
    return html`<label>${label}<select name=${name}>${options}</select></label>`;
  });
  return html`<form class="filters" @submit=${onSubmit}>${controls}<button>Show</button></form>`;
}
