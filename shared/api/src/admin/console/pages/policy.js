// The policy's versions, and what each changed.

import { button } from "../actions.js";
import { after, card, href, pager, steady, table, time } from "../parts.js";
import { call, get, session } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @param {string} version @param {string} since */
async function versionCards(version, since) {
  const [stored, differences] = await Promise.all([
    get(`policy/versions/${version}`),
    since && get(`policy/versions/${encodeURIComponent(since)}/compare/${version}`),
  ]);
  const shown = (/** @type {unknown} */ value) => (value === null ? null : html`<code>${JSON.stringify(value)}</code>`);
  const list = table(
    differences ? differences.data : [],
    { Key: (one) => one.key, Was: (one) => shown(one.old), Is: (one) => shown(one.new) },
    "Nothing differs.",
  );
  return html`${since ? card(`What differs from ${since}`, nothing, list) : nothing}
    ${card("The file", nothing, html`<pre class="prompt">${stored.source}</pre>`)}`;
}

/** @type {Page} */
export async function policy(view) {
  if (view.id) {
    const cards = await versionCards(view.id, view.query.get("since") ?? "");
    return () => html`<h1>Policy ${view.id}</h1>${cards}`;
  }
  const page = await get("policy/history", { limit: 25, after: after(view) });
  const older = page.next ? await get("policy/history", { limit: 1, after: page.next }) : { data: [] };
  const versions = [...page.data, ...older.data].map((one) => one.version);
  const history = page.data.map((/** @type {Json} */ one, /** @type {number} */ index) => ({
    ...one,
    since: versions[index + 1],
  }));
  const { rows, update } = steady(view, "rows", history, (one) => one.applied_at);
  const rollBack = (/** @type {Json} */ { version }) =>
    button(
      {
        right: "configure",
        name: "Roll back",
        subject: `to version ${version}`,
        consequence: `It takes the place of ${session.policy.version} for new tasks, and for slots, caps and limits.`,
        run: () => call("POST", `policy/versions/${version}/apply`),
      },
      version !== session.policy.version,
    );
  const link = (/** @type {Json} */ { version, since }) =>
    html`<a href=${href(`/policy/${version}`, since && { since })}>${version}</a>`;
  const columns = {
    Version: link,
    Applied: (/** @type {Json} */ one) => time(one.applied_at),
    By: (/** @type {Json} */ one) => one.applied_by,
    "": rollBack,
  };
  return () => html`<div class="row"><h1>Policy</h1><span class="dim">${session.policy.version} is current</span>${update}</div>
    <section class="card stacked">${table(rows, columns, "")} ${pager(view, page.next)}</section>`;
}
