// Tenants and their budgets.

import { ago, api, card, h, stateBadge, table, taskLink, tenantLink } from "./dom.js";
import { action, bar, nextPage } from "./parts.js";

/** @typedef {import("./dom.js").Json} Json */

/** @param {Json} budget */
function budgetBar({ spent, held, available, limit, currency, period }) {
  const label = `${spent} spent and ${held} held of ${limit} ${currency}, ${period === "total" ? "in all" : { day: "today", month: "this month" }[/** @type {"day" | "month"} */ (period)]}`;
  return h(
    "div.stack",
    {},
    bar(
      [
        [Number(spent), "var(--accent)"],
        [Number(held), "var(--warn)"],
        [Number(available), undefined],
      ],
      label,
      "div.bar.thin",
    ),
    h("span.dim", {}, label),
  );
}

/** @param {Json} tenant */
const suspendedBadge = (tenant) => tenant.suspended && h("span.badge.bad", {}, "suspended");

/** @param {string} _ @param {string} after */
export async function tenants(_, after) {
  const page = await api(`tenants?limit=50${after}`);
  return [
    h("h1", {}, "Tenants"),
    h(
      "section.card",
      {},
      table(
        page.data,
        {
          Tenant: (one) => [tenantLink(one.id), " ", suspendedBadge(one)],
          Plan: (one) => one.plan,
          Budget: (one) => budgetBar(one.budget),
          Available: (one) => one.budget.available,
          Credit: (one) => one.budget.credit.available,
          Running: (one) => one.active,
          Waiting: (one) => one.waiting,
        },
        "No tenants yet. Make one with: reelq tenant put NAME --plan PLAN --limit 100",
      ),
      nextPage(page, "/tenants"),
    ),
  ];
}

/** @param {string} id @param {string} after */
export async function tenant(id, after) {
  const [one, tasks] = await Promise.all([api(`tenants/${id}`), api(`tenants/${id}/tasks?limit=25${after}`)]);
  const creditFields = {
    amount: `Amount in ${one.budget.currency}`,
    reference: "Reference, such as an invoice number",
  };
  const actions = [
    action(
      "Add credit",
      `for ${id}`,
      "Credit is used once the period's limit is. Each reference counts once.",
      creditFields,
      `tenants/${id}/credits`,
    ),
    one.suspended
      ? action("Resume", id, "It can order again.", {}, `tenants/${id}/resume`)
      : action(
          "Suspend",
          id,
          `It can order nothing, and its ${one.waiting} waiting tasks are cancelled.`,
          { note: "Why? This shows on the tenant, and in those tasks' journals." },
          `tenants/${id}/suspend`,
        ),
  ];
  return [
    h("div.row", {}, h("h1", {}, id), h("span.dim", {}, one.plan), suspendedBadge(one), h("div.row.end", {}, actions)),
    one.suspended && h("p.dim", {}, `Suspended by ${one.suspended.by}: ${one.suspended.note}`),
    card(
      "Budget",
      [h("span.dim.end", {}, `${one.budget.credit.available} of prepaid credit left`)],
      budgetBar(one.budget),
    ),
    card(
      "Tasks",
      [],
      table(
        tasks.data,
        {
          Task: (task) => taskLink(task.id),
          State: (task) => stateBadge(task.state),
          Class: (task) => task.class,
          Model: (task) => task.model,
          Price: (task) => task.price,
          Ordered: (task) => ago(task.created_at),
        },
        "This tenant has ordered nothing yet.",
      ),
      nextPage(tasks, `/tenants/${id}`),
    ),
  ];
}
