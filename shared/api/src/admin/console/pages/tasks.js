// Finding tasks.

import { after, badge, filters, pager, stateBadge, steady, table, taskLink, tenantLink, time } from "../parts.js";
import { get } from "../session.js";
import { html } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

const STATES = ["accepted", "queued", "submitted", "checking", "ready", "failed", "cancelled"];

/** @param {Json[]} rows @param {string} whenEmpty */
export const taskTable = (rows, whenEmpty) =>
  table(
    rows,
    {
      Task: (task) => taskLink(task.id),
      Tenant: (task) => tenantLink(task.tenant),
      User: (task) => task.user && html`<span class="name" title=${task.user}>${task.user}</span>`,
      State: (task) => (task.refunded ? badge("info", "refunded") : stateBadge(task.state)),
      Model: (task) => task.model,
      Charged: (task) => task.cost.charged,
      Ordered: (task) => time(task.created_at),
    },
    whenEmpty,
  );

/** @type {Page} */
export async function tasks(view) {
  const { tenant, user, batch, state, from, to } = Object.fromEntries(view.query);
  const inUtc = (/** @type {string} */ local) => local && (new Date(local).toJSON() ?? local);
  const query = { user, batch, state, from: inUtc(from), to: inUtc(to), limit: 25, after: after(view) };
  const page = await get(tenant ? `tenants/${encodeURIComponent(tenant)}/tasks` : "tasks", query).catch((error) =>
    error.status === 404 || error.status === 422
      ? { data: [], next: null, problem: error.message }
      : Promise.reject(error),
  );
  const { rows, update } = steady(view, "rows", page.data);
  const form = filters(view, {
    tenant: { label: "Tenant" },
    user: { label: "User" },
    batch: { label: "Batch" },
    state: { label: "State", choices: { "": "any", ...Object.fromEntries(STATES.map((name) => [name, name])) } },
    from: { label: "Ordered from", type: "datetime-local" },
    to: { label: "Before", type: "datetime-local" },
  });
  const whenEmpty =
    page.problem ?? (page.next ? "None so far. Go on to the next page, or narrow the search." : "No task matches.");
  return () => html`<div class="row"><h1>Tasks</h1><span class="dim">${tenant ? "newest first" : "tenant by tenant"}</span>${update}</div>
    <section class="card">${form} ${taskTable(rows, whenEmpty)} ${pager(view, page.next)}</section>`;
}
