// The console's pages. Each loads what it shows, and gives its elements.

import { lineChart } from "./chart.js";
import {
  ago,
  api,
  card,
  confirm,
  duration,
  factList,
  h,
  stateBadge,
  table,
  taskLink,
  tenantLink,
  words,
} from "./dom.js";

/** @typedef {import("./dom.js").Json} Json */

/** What must outlast a refresh of the page. */
const view = { window: "1h", selected: new Set() };

const RESOLUTIONS = {
  attach: "You found its job at the provider. reelq tracks that job, and gives its video to this tenant.",
  resubmit: "It is queued once more. If the earlier attempt did start, the provider bills both.",
  release: "It ends as failed, and the tenant pays nothing.",
  charge: "It ends as failed, and the tenant pays its price without a video.",
};
const NOTE = { note: "Why? This goes in the journal." };

/** @param {string} color */
const dot = (color) => h("span.dot", { style: { background: color } });

/** @param {[number, string | undefined][]} parts sizes, and colours @param {string} label */
const bar = (parts, label, kind = "div.bar") =>
  h(
    kind,
    { role: "img", ariaLabel: label },
    parts.map(([size, background]) => size > 0 && h("i", { style: { flexGrow: size, background } })),
  );

/** @param {Json} score */
const scoreWords = (score) =>
  `score ${score.total.toFixed(1)} = base ${score.base} + aging ${score.aging.toFixed(1)}${score.guaranteed ? ", within its class's guarantee" : ""}`;

/** @param {Json} page @param {string} path */
const nextPage = (page, path) =>
  page.next && h("a", { href: `#${path}?after=${encodeURIComponent(page.next)}` }, "Next page →");

/** A button that confirms, then posts. @param {string} name @param {string} subject @param {string} consequence @param {Record<string, string>} fields @param {string} path */
function action(name, subject, consequence, fields, path, extra = {}) {
  const act = (/** @type {Json} */ values) =>
    api(path, { ...extra, ...values }).then(() => `${name} ${subject}: done.`);
  return h(
    "button",
    {
      id: `${name}-${subject}-${path}`.replaceAll(" ", "-"),
      onclick: () => confirm(`${name} ${subject}?`, consequence, fields, act),
    },
    name,
  );
}

/** @param {string} name */
const capital = (name) => name[0].toUpperCase() + name.slice(1);

/** @param {Json} task */
const resolveButtons = (task) =>
  Object.entries(RESOLUTIONS).map(([name, consequence]) => {
    const fields = name === "attach" ? { provider_job_id: "The provider's job id", ...NOTE } : NOTE;
    return action(capital(name), "this task", consequence, fields, `tasks/${task.id}/resolve`, { action: name });
  });

/** Jobs on the provider's list that could be this task's. @param {Json} task */
function candidatesCard(task) {
  const attempt = task.attempts.at(-1);
  const attach = (/** @type {Json} */ { provider_job_id }) =>
    action("Attach", provider_job_id, RESOLUTIONS.attach, NOTE, `tasks/${task.id}/resolve`, {
      action: "attach",
      provider_job_id,
    });
  const after = (/** @type {Json} */ job) => Math.round((Date.parse(job.at) - Date.parse(attempt.at)) / 1000);
  return (
    attempt.candidates.length > 0 &&
    card(
      "Jobs that could be its own",
      [h("span.dim.end", {}, "Check each at the provider: a wrong one is another customer's video.")],
      table(
        attempt.candidates,
        {
          "Provider's job": (job) => h("code", {}, job.provider_job_id),
          Made: (job) => new Date(job.at).toLocaleString(),
          "After the submit": (job) => `${after(job)} s`,
          Resolve: attach,
        },
        "",
      ),
    )
  );
}

/** @param {Json} pool @param {(name: string) => string} color */
function poolCard(pool, color) {
  /** @type {Json[]} */
  const classes = Object.entries(pool.classes).map(([name, figures]) => ({ name, ...figures }));
  /** @type {[number, string | undefined][]} */
  const parts = classes.map((one) => [one.running, color(one.name)]);
  parts.push([Math.max(0, pool.slots - pool.busy), undefined]);
  /** @type {typeof parts} */
  const cells = pool.slots > 48 ? parts : parts.flatMap(([count, tone]) => Array(count).fill([1, tone]));
  const toggle = pool.paused
    ? action("Resume", pool.id, "Waiting tasks start again at once.", {}, `pools/${pool.id}/resume`)
    : action(
        "Pause",
        pool.id,
        "No task starts until you resume it. Running tasks finish.",
        {},
        `pools/${pool.id}/pause`,
      );
  toggle.classList.add("end");
  const status = pool.paused
    ? h("span.badge.warn", {}, `paused: ${pool.paused.by ?? words(pool.paused.reason)}`)
    : h("span.badge.good", {}, "running");
  const usage = `${pool.busy} of ${pool.slots} slots busy`;
  return card(
    pool.id,
    [h("span.dim", {}, pool.provider), status, toggle],
    bar(cells, usage),
    h(
      "p.dim",
      {},
      usage,
      pool.unconfirmed > 0 && h("span.warn", {}, ` · ${pool.unconfirmed} held for submits with no clear answer`),
    ),
    table(
      classes,
      {
        Class: (one) => [dot(color(one.name)), one.name],
        Running: (one) => one.running,
        Guaranteed: (one) => one.guaranteed || "–",
        "In line": (one) => one.in_line,
        "Oldest wait": (one) => duration(one.in_line ? one.oldest_wait_seconds : null),
      },
      "The policy has no classes.",
    ),
  );
}

/** @param {Json[]} cohorts @param {(name: string) => string} color */
function waitsCard(cohorts, color) {
  const onchange = (/** @type {Event} */ event) => {
    view.window = /** @type {HTMLSelectElement} */ (event.target).value;
    dispatchEvent(new Event("refresh"));
  };
  const windows = Object.entries({ "1h": "Last hour", "24h": "Last 24 hours", "7d": "Last 7 days" });
  const options = windows.map(([value, name]) => h("option", { value, selected: value === view.window }, name));
  const series = cohorts.map((cohort) => ({
    name: `${cohort.class} (${cohort.policy_version})`,
    color: color(cohort.class),
    points: cohort.intervals
      .filter((/** @type {Json} */ one) => one.count)
      .map((/** @type {Json} */ one) => [Date.parse(one.at), one.p95_seconds]),
  }));
  return card(
    "Waits",
    [
      h("span.dim", {}, "p95, from admission to first submit"),
      h("select.end", { id: "window", ariaLabel: "Time window", onchange }, options),
    ],
    series.some((one) => one.points.length) &&
      lineChart(series, "The p95 wait of each class over time. The table below has the totals."),
    table(
      cohorts,
      {
        Class: (one) => [dot(color(one.class)), one.class],
        Policy: (one) => one.policy_version,
        Started: (one) => one.count,
        p50: (one) => duration(one.p50_seconds),
        p95: (one) => duration(one.p95_seconds),
        Longest: (one) => duration(one.max_seconds),
        "Still waiting": (one) => one.waiting,
        Expired: (one) => one.expired,
      },
      "No task has waited in this window.",
    ),
  );
}

/** @param {string} _ @param {string} __ @param {Json} review */
export async function overview(_, __, review) {
  const [pools, waits] = await Promise.all([api("pools"), api(`waits?intervals=true&last=${view.window}`)]);
  const names = [
    ...new Set([
      ...pools.data.flatMap((/** @type {Json} */ pool) => Object.keys(pool.classes)),
      ...waits.data.map((/** @type {Json} */ one) => one.class),
    ]),
  ];
  const color = (/** @type {string} */ name) => `var(--series-${names.indexOf(name) % 5})`;
  const sum = (/** @type {Json} */ list, /** @type {string} */ field) =>
    list.data.reduce((/** @type {number} */ total, /** @type {Json} */ row) => total + row[field], 0);
  const figure = (
    /** @type {string} */ name,
    /** @type {string | number} */ value,
    tag = "div.card",
    properties = {},
  ) => h(tag, properties, h("span.dim", {}, name), h("span.figure", {}, value));
  return [
    h("h1", {}, "Overview"),
    h(
      "div.figures",
      {},
      figure("Slots in use", `${sum(pools, "busy")} / ${sum(pools, "slots")}`),
      figure("Waiting", sum(waits, "waiting")),
      figure(
        "Oldest wait",
        duration(Math.max(0, ...waits.data.map((/** @type {Json} */ one) => one.oldest_waiting_seconds)) || null),
      ),
      figure("Need a person", `${review.data.length}${review.next ? "+" : ""}`, "a.card", { href: "#/review" }),
    ),
    h(
      "div.columns",
      {},
      pools.data.map((/** @type {Json} */ pool) => poolCard(pool, color)),
    ),
    waitsCard(waits.data, color),
  ];
}

/** @param {string} _ @param {string} after @param {Json} firstPage */
export async function review(_, after, firstPage) {
  const page = after ? await api(`review?limit=100${after}`) : firstPage;
  view.selected = new Set(
    page.data.map((/** @type {Json} */ task) => task.id).filter((/** @type {string} */ id) => view.selected.has(id)),
  );
  const resolveAll = async (/** @type {string} */ name, /** @type {Json} */ values) => {
    const { data } = await api("review/resolve", { action: name, tasks: [...view.selected], ...values });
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
            h("p.dim", {}, task.attempts.at(-1).provider_job_id ?? words(task.attempts.at(-1).outcome)),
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
      ? action("Resume", id, "It can order again.", NOTE, `tenants/${id}/resume`)
      : action(
          "Suspend",
          id,
          `It can order nothing, and its ${one.waiting} waiting tasks are cancelled.`,
          NOTE,
          `tenants/${id}/suspend`,
        ),
  ];
  return [
    h("div.row", {}, h("h1", {}, id), h("span.dim", {}, one.plan), suspendedBadge(one), h("div.row.end", {}, actions)),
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

/** @param {Json} step */
function timelineStep(step) {
  const details = [step.score && scoreWords(step.score), step.attempt && words(step.attempt.outcome), step.note].filter(
    Boolean,
  );
  return h(
    "li",
    {},
    h(
      "div.row",
      {},
      stateBadge(step.to),
      h("b", {}, words(step.reason)),
      h("span.dim", {}, step.operator ?? step.actor),
      h("time.dim.end", { title: step.at }, new Date(step.at).toLocaleString()),
    ),
    details.map((text) => h("p.dim", {}, text)),
  );
}

/** @param {string} id */
export async function task(id) {
  const one = await api(`tasks/${id}`);
  const refund =
    Number(one.cost.charged) > 0 &&
    action("Refund", "this task", `The tenant gets ${one.price} back.`, NOTE, `tasks/${id}/refund`);
  return [
    h(
      "div.row",
      {},
      h("h1", {}, "Task"),
      h("code.dim", {}, id),
      stateBadge(one.state),
      h("div.row.end", {}, one.review && resolveButtons(one), refund),
    ),
    one.review && card("Why it needs a person", [], h("p", {}, one.review.message)),
    one.review && candidatesCard(one),
    one.waits_because.length > 0 &&
      card(
        "Why it waits",
        [one.score && h("span.dim.end", {}, scoreWords(one.score))],
        one.waits_because.map((/** @type {Json} */ why) => h("p", {}, why.message)),
      ),
    h(
      "div.columns",
      {},
      card(
        "Order",
        [],
        h("p.prompt", {}, one.prompt ?? "The prompt is no longer kept."),
        factList({
          Tenant: tenantLink(one.tenant),
          User: one.user,
          Class: `${one.class}, under policy ${one.policy_version}`,
          Video: `${one.model}, ${one.seconds} s, ${one.size}`,
          "Fell back to": one.fallback?.model,
          Money: `${one.cost.held} held, ${one.cost.charged} charged (${one.cost.currency})`,
          Cancel: one.cancel && words(one.cancel),
          Error: one.error?.message,
        }),
      ),
      card("Timeline", [], h("ol.timeline", {}, one.timeline.map(timelineStep))),
    ),
    card(
      "Attempts",
      [],
      table(
        one.attempts,
        {
          Number: (attempt) => attempt.number,
          Pool: (attempt) => attempt.pool,
          Sent: (attempt) => new Date(attempt.at).toLocaleString(),
          Outcome: (attempt) => words(attempt.outcome),
          "Provider's job": (attempt) => h("code", {}, attempt.provider_job_id ?? "–"),
          "Provider's cost, USD": (attempt) => attempt.provider_cost_usd ?? "–",
        },
        "It has not been sent to a provider.",
      ),
    ),
  ];
}
