// The list of tenants.

import { button } from "../actions.js";
import { after, badge, bar, filters, pager, steady, table, tenantLink } from "../parts.js";
import { call, get, session } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @type {Record<string, string>} */
const PERIODS = { day: "a day", month: "a month", total: "in all" };

/** @param {Json} tenant */
export function budgetBar({ total, budget }) {
  const credit = Number(budget.credit.limit) > 0 ? `, and ${budget.credit.limit} of credit` : "";
  const label = `${total.spent} spent, ${total.held} held of ${budget.limit} ${PERIODS[budget.period]}${credit}`;
  /** @type {[number, string][]} */
  const parts = [
    [Number(total.spent), "var(--accent)"],
    [Number(total.held), "var(--warn)"],
    [Number(total.available), "var(--line)"],
  ];
  const whole = parts.reduce((sum, [size]) => sum + size, 0);
  return html`<div class="stack">${bar(
    parts.map(([size, color]) => [(100 * size) / whole, color]),
    label,
    "thin",
  )}<span class="dim">${label}</span></div>`;
}

/** @param {Json} tenant */
export function standingBadge(tenant) {
  return tenant.suspended ? badge("bad", tenant.closed_at ? "closed" : "suspended") : nothing;
}

/** @param {Json} [tenant] */
export function termsFields(tenant) {
  return {
    plan: { label: "Plan", choices: Object.keys(session.policy.plans), value: tenant?.plan },
    limit: { label: `Limit in ${session.policy.currency}`, value: tenant?.budget.limit },
    period: { label: "For each", choices: Object.keys(PERIODS), value: tenant?.budget.period ?? "month" },
  };
}

/** @type {Page} */
export async function tenants(view) {
  // With a `name`, even a blank one, the order does not heed case.
  const page = await get("tenants", { name: view.query.get("name") ?? " ", limit: 50, after: after(view) });
  const { rows, update } = steady(view, "rows", page.data);
  const create = () =>
    button({
      right: "bill",
      name: "Make",
      subject: "a tenant",
      consequence: "It needs a key, or its users a token, before it can order.",
      fields: { id: { label: "Name" }, ...termsFields() },
      run: ({ id, plan, limit, period }) => call("POST", "tenants", { id, plan, budget: { limit, period } }),
      outcome: ({ id }) => ({ text: `The tenant ${id} has been made.` }),
    });
  const list = table(
    rows,
    {
      Tenant: (one) => html`${tenantLink(one.id)} ${standingBadge(one)}`,
      Plan: (one) => one.plan,
      Budget: budgetBar,
      Available: (one) => one.total.available,
      Running: (one) => one.active,
      Waiting: (one) => one.waiting,
    },
    "There is no such tenant.",
  );
  return () => html`<div class="row"><h1>Tenants</h1>${update}<div class="end">${create()}</div></div>
    <section class="card">${filters(view, { name: { label: "Name starts with" } })} ${list} ${pager(view, page.next)}</section>`;
}
