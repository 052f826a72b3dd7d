// Who did what.

import { after, badge, filters, href, pager, steady, table, time, words } from "../parts.js";
import { get } from "../session.js";
import { html } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @type {Record<string, string>} */
const TONES = { done: "good", refused: "bad", unknown: "warn" };

/** A tenant's key is found under its tenant's name. @param {Json} entry @returns {string[]} */
const subjects = (entry) => (entry.action.endsWith("tenant_key") ? [entry.subjects.join("/")] : entry.subjects);

/** @param {string} text */
const searchLink = (text) => html`<p><a href=${href("/search", { text })}><code>${text}</code></a></p>`;

/** @param {[string, unknown]} detail */
const detailWords = ([name, value]) =>
  `${words(name)}: ${typeof value === "object" ? Object.values(value ?? {}).join(" ") : value}`;

/** @type {Page} */
export async function activity(view) {
  const { operator, about } = Object.fromEntries(view.query);
  const page = await get("activity", { operator, about, limit: 50, after: after(view) });
  const { rows, update } = steady(view, "rows", page.data);
  const list = table(
    rows,
    {
      At: (entry) => time(entry.at),
      Who: (entry) => entry.operator,
      What: (entry) => words(entry.action),
      About: (entry) => subjects(entry).map(searchLink),
      Details: (entry) => Object.entries(entry.details).map(detailWords).join(", "),
      Outcome: (entry) => badge(TONES[entry.outcome] ?? "dim", words(entry.outcome)),
    },
    page.next ? "None so far. Go on to the next page." : "Nothing matches.",
  );
  return () => html`<div class="row"><h1>Who did what</h1>${update}</div>
    <section class="card">${filters(view, { operator: { label: "Operator" }, about: { label: "About this id" } })} ${list} ${pager(view, page.next)}</section>`;
}
