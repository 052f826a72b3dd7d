// What was charged beside what it cost.

import { after, bar, capital, counted, dot, filters, pager, table, tenantLink } from "../parts.js";
import { get, session } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @param {Json[]} rows @param {string} heading */
export function marginChart(rows, heading) {
  const most = Math.max(...rows.flatMap((row) => [Number(row.charged), Number(row.cost)]), 1e-6);
  const share = (/** @type {string} */ amount, /** @type {string} */ color) =>
    bar(
      [
        [(100 * Number(amount)) / most, color],
        [100 - (100 * Number(amount)) / most, "transparent"],
      ],
      amount,
      "thin",
    );
  const unknown = (/** @type {Json} */ row) =>
    row.attempts_without_cost
      ? html`<p class="warn">${counted(row.attempts_without_cost, "attempt")} of unknown cost</p>`
      : nothing;
  return table(
    rows,
    {
      [heading]: (row) => (heading === "Tenant" ? tenantLink(row.name) : row.name),
      "Charged beside cost": (row) =>
        html`<div class="stack pair">${share(row.charged, "var(--accent)")}${share(row.cost, "var(--series-1)")}</div>`,
      Videos: (row) => row.videos,
      Charged: (row) => html`${dot("var(--accent)")}${row.charged}`,
      Cost: (row) => html`${dot("var(--series-1)")}${row.cost}${unknown(row)}`,
      Margin: (row) => html`<b class=${Number(row.margin) < 0 ? "bad" : ""}>${row.margin}</b>`,
    },
    "No task has ended in these days.",
  );
}

/** @type {Page} */
export async function margin(view) {
  const { by = "model", days = "30", name } = Object.fromEntries(view.query);
  const paging = { days: days.replace("d", ""), limit: 25, after: after(view) };
  const page = await (by === "tenant"
    ? get("margins/tenants", { name, ...paging })
    : get("margins", { by, ...paging }));
  const form = filters(view, {
    by: { label: "By", choices: { model: "model", tenant: "tenant", pool: "pool", account: "account" } },
    days: {
      label: "Ordered in",
      choices: { "30d": "the last 30 days", "1d": "today, UTC", "7d": "the last 7 days", "90d": "the last 90 days" },
    },
    ...(by === "tenant" && { name: { label: "Name starts with" } }),
  });
  return () => html`<div class="row"><h1>Margin</h1><span class="dim">of ended tasks, in ${session.policy.currency}</span></div>
    <section class="card">${form} ${marginChart(page.data, capital(by))} ${pager(view, page.next)}
      <p class="dim">These are running sums, and a crash can lose one task's. For finance, use <code>reelq export</code>.</p>
    </section>`;
}
