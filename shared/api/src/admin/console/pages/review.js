// The tasks that need a person.

import { button, NOTE } from "../actions.js";
import {
  after,
  badge,
  capital,
  counted,
  pager,
  steady,
  sumOfMoney,
  table,
  taskLink,
  tenantLink,
  time,
  words,
} from "../parts.js";
import { call, get, may, session } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";
import { RESOLUTIONS, resolveButtons } from "./decisions.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @param {Json[]} tasks @param {string} action */
function resolveAll(tasks, action) {
  const tenants = [...new Set(tasks.map((task) => task.tenant))];
  const whose = tenants.length > 5 ? counted(tenants.length, "tenant") : tenants.join(", ");
  const total = `${sumOfMoney(tasks.map((task) => task.price))} ${session.policy.currency}`;
  const seen = tasks.map((task) => ({ id: task.id, attempt: task.attempts.at(-1).number }));
  const outcome = (/** @type {Json} */ { data }) => {
    const refused = data
      .filter((/** @type {Json} */ one) => one.error)
      .map((/** @type {Json} */ one) => `\n${one.id}: ${one.error.detail}`);
    const text = `${capital(action)}: ${data.length - refused.length} of ${data.length} done.${refused.join("")}`;
    return { text, tone: refused.length ? /** @type {const} */ ("bad") : undefined };
  };
  const decision = {
    right: "decide",
    name: `${capital(action)} selected`,
    subject: `${counted(tasks.length, "task")} of ${whose}, ${total} in all`,
    consequence: `For each: ${RESOLUTIONS[/** @type {keyof RESOLUTIONS} */ (action)]}`,
    fields: NOTE,
    run: (/** @type {Json} */ values) => call("POST", "review/resolve", { action, tasks: seen, ...values }),
    outcome,
  };
  return button(decision, tasks.length > 0);
}

/** @param {Json} task */
function why(task) {
  const attempt = task.attempts.at(-1);
  const candidates = attempt.candidates.length ? ` · ${counted(attempt.candidates.length, "candidate")}` : "";
  return html`${task.gone ? badge("dim", "no longer listed") : badge("warn", words(task.review.code))}
    ${task.cancel ? badge("info", "client asked to cancel") : nothing}
    <p class="dim">${task.pool}, attempt ${attempt.number}, ${time(attempt.at)}${candidates}</p>`;
}

/** @type {Page} */
export async function review(view) {
  const [page, { count }] = await Promise.all([get("review", { limit: 100, after: after(view) }), get("review/count")]);
  // A tick is for the attempt that was shown, so it is gone once somebody has resubmitted the task.
  const name = (/** @type {Json} */ task) => `${task.id}@${task.attempts.at(-1).number}`;
  const { rows, update } = steady(view, "rows", page.data);
  const open = rows.filter((task) => !task.gone);
  view.kept.ticked ??= new Set();
  const { ticked } = view.kept;
  const isTicked = (/** @type {Json} */ task) => ticked.has(name(task));
  const box = (/** @type {Json[]} */ tasks, /** @type {string} */ label) => {
    const onChange = (/** @type {Event} */ event) => {
      for (const task of tasks)
        ticked[/** @type {HTMLInputElement} */ (event.target).checked ? "add" : "delete"](name(task));
      view.redraw();
    };
    const checked = tasks.length > 0 && tasks.every(isTicked);
    return html`<input type="checkbox" aria-label=${label} .checked=${checked} ?disabled=${!tasks.length} @change=${onChange} />`;
  };
  const columns = {
    Task: (/** @type {Json} */ task) =>
      html`${may("decide") ? box(task.gone ? [] : [task], `Select ${task.id}`) : nothing} ${taskLink(task.id)}
        <p>${tenantLink(task.tenant)}</p>`,
    Why: why,
    Held: (/** @type {Json} */ task) => task.cost.held,
    ...(may("decide") && {
      Resolve: (/** @type {Json} */ task) => html`<div class="row tight">${resolveButtons(task)}</div>`,
    }),
  };
  const elsewhere = html`None is left on this page. <a href="#/review">${count} more</a> need a person.`;
  const many =
    () => html`<div class="row"><label class="row">${box(open, "Select all on this page")} All on this page</label>
    <div class="row end">${["resubmit", "release", "charge"].map((action) => resolveAll(open.filter(isTicked), action))}</div></div>`;
  return () => html`<div class="row"><h1>Review</h1><span class="dim">${count} in all</span>${update}</div>
    <section class="card stacked">
      ${may("decide") && rows.length ? many() : nothing}
      ${table(rows, columns, count ? elsewhere : "Nothing needs a person.")} ${pager(view, page.next)}
    </section>`;
}
