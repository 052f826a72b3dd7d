// The tasks that need a person.

import { ago, api, confirm, h, table, taskLink, tenantLink, words } from "./dom.js";
import { capital, NOTE, nextPage, outcomeWords, RESOLUTIONS, resolveButtons } from "./parts.js";

/** @typedef {import("./dom.js").Json} Json */

/** What must outlast a refresh of the page. */
const view = { selected: new Set() };

/** @param {string} _ @param {string} after @param {Json} firstPage */
export async function review(_, after, firstPage) {
  const page = after ? await api(`review?limit=100${after}`) : firstPage;
  view.selected = new Set(
    page.data.map((/** @type {Json} */ task) => task.id).filter((/** @type {string} */ id) => view.selected.has(id)),
  );
  const resolveAll = async (/** @type {string} */ name, /** @type {Json} */ values) => {
    const tasks = page.data
      .filter((/** @type {Json} */ task) => view.selected.has(task.id))
      .map((/** @type {Json} */ task) => ({ id: task.id, attempt: task.attempts.at(-1).number }));
    const { data } = await api("review/resolve", { action: name, tasks, ...values });
    const refused = data.filter((/** @type {Json} */ one) => one.error);
    return `${data.length - refused.length} of ${data.length} resolved. ${refused[0]?.error.detail ?? ""}`;
  };
  const many = Object.entries(RESOLUTIONS)
    .slice(1)
    .map(([name, consequence]) => {
      const onclick = () =>
        confirm(`${capital(name)} ${view.selected.size} selected?`, `For each: ${consequence}`, NOTE, (values) =>
          resolveAll(name, values),
        );
      return h(
        "button",
        { id: `all-${name}`, disabled: view.selected.size === 0, onclick },
        `${capital(name)} selected`,
      );
    });
  const select = (/** @type {Json} */ task) => {
    const onchange = () => {
      if (!view.selected.delete(task.id)) view.selected.add(task.id);
      for (const button of many) button.toggleAttribute("disabled", view.selected.size === 0);
    };
    return h("input", {
      type: "checkbox",
      id: `select-${task.id}`,
      ariaLabel: `Select ${task.id}`,
      checked: view.selected.has(task.id),
      onchange,
    });
  };
  return [
    h("div.row", {}, h("h1", {}, "Review"), page.data.length > 0 && h("div.row.end", {}, many)),
    h(
      "section.card",
      {},
      table(
        page.data,
        {
          Select: select,
          Task: (task) => taskLink(task.id),
          Tenant: (task) => tenantLink(task.tenant),
          Why: (task) => h("span.badge.warn", { title: task.review.message }, words(task.review.code)),
          "Last attempt": (task) => [
            `${task.pool}, `,
            ago(task.attempts.at(-1).at),
            h("p.dim", {}, task.attempts.at(-1).provider_job_id ?? outcomeWords(task.attempts.at(-1))),
            task.attempts.at(-1).candidates.length > 0 &&
              h("a", { href: `#/tasks/${task.id}` }, `Candidates: ${task.attempts.at(-1).candidates.length}`),
          ],
          Held: (task) => `${task.cost.held} ${task.cost.currency}`,
          Resolve: (task) => h("div.row", {}, resolveButtons(task)),
        },
        "Nothing needs a person.",
      ),
      nextPage(page, "/review"),
    ),
  ];
}
