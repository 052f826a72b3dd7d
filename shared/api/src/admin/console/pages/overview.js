// The overview: pools, accounts, lines and waits.

import { button, NOTE } from "../actions.js";
import { lineChart } from "../chart.js";
import { badge, bar, capital, card, counted, dot, duration, table, taskLink, time, words } from "../parts.js";
import { call, get, getAll, session } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */
/** @import { Json } from "../session.js" */

/** @type {Record<string, [string, number]>} */
const WINDOWS = { "1h": ["Last hour", 3600e3], "24h": ["Last 24 hours", 86400e3], "7d": ["Last 7 days", 7 * 86400e3] };
/** @type {Record<string, string>} */
const CAUSES = { account: "its key or its credit", outage: "an outage", rate_limited: "a rate limit" };
const COLORS = 8;

/** @param {number} index */
const color = (index) => `var(--series-${index % COLORS})`;

/** @param {string} reason */
const cause = (reason) => CAUSES[reason] ?? words(reason);

/** Repeats the call until it has no `next`. @param {string} model @param {Json} values @returns {Promise<Json>} */
async function moveAll(model, values, start = "") {
  const reply = await call("POST", `models/${model}/move${start && `?after=${start}`}`, values);
  const rest = reply.next ? await moveAll(model, values, reply.next) : { moved: 0, left: 0 };
  return { moved: reply.moved + rest.moved, left: reply.left + rest.left };
}

/** @param {Json} waiting */
function moveButton({ model, provider_model, in_line }) {
  const current = session.policy.models[model];
  return button({
    right: "decide",
    name: "Move",
    subject: `the tasks that wait for ${model}`,
    consequence: `${in_line} in line, and any behind them, go from ${provider_model} to ${current?.provider_model} in the pool ${current?.pool}. They keep their price and their age.`,
    fields: NOTE,
    run: (values) => moveAll(model, values),
    outcome: ({ moved, left }) => ({
      text: `${counted(moved, "task")} of ${model} moved.${left ? ` ${left} do not fit, and still wait.` : ""}`,
      tone: left ? "bad" : undefined,
    }),
  });
}

/** @param {Json} pool @param {Json} pause */
function pauseNote(pool, pause) {
  const waiting = pool.models_in_line.filter((/** @type {Json} */ one) => one.provider_model === pause.provider_model);
  return html`<div class="inset stack">
    <p>${badge("warn", "paused")} ${pause.provider_model ? `The model ${pause.provider_model}, on the` : "The"} account
      ${pause.account}: ${cause(pause.reason)}. Next try: ${time(pause.until)}.</p>
    <p class="dim">${pause.last_words ?? ""} ${pause.task ? taskLink(pause.task) : nothing}</p>
    ${waiting.map((/** @type {Json} */ one) => html`<div class="row">${one.model}: ${one.in_line} in line ${moveButton(one)}</div>`)}
  </div>`;
}

/** @param {Json} paused */
function poolBadge(paused) {
  if (!paused) return badge("good", "running");
  return badge("warn", paused.by ? `paused by ${paused.by}` : `paused itself over ${cause(paused.reason)}`);
}

/** @param {Json} pool */
function poolCard(pool) {
  const names = Object.keys(session.policy.classes);
  /** @type {Json[]} */
  const classes = Object.entries(pool.classes).map(([name, figures]) => ({
    name,
    color: color(Math.max(0, names.indexOf(name))),
    ...figures,
  }));
  /** @type {[number, string][]} */
  const parts = classes.map((one) => [one.running, one.color]);
  parts.push([Math.max(0, pool.slots - pool.busy), "var(--line)"]);
  const usage = `${pool.busy} of ${pool.slots} slots busy`;
  const toggle = (/** @type {string} */ verb, /** @type {string} */ consequence, /** @type {boolean} */ applies) =>
    button(
      {
        right: "decide",
        name: capital(verb),
        subject: `the pool ${pool.id}`,
        consequence,
        run: () => call("POST", `pools/${pool.id}/${verb}`),
      },
      applies,
    );
  const buttons = html`<div class="row end">
    ${toggle("pause", "No task starts until somebody resumes it. Running tasks finish.", !pool.paused?.by)}
    ${toggle("resume", "Every pause in it ends, and waiting tasks start at once.", Boolean(pool.paused || pool.pauses.length))}
  </div>`;
  const content = html`<p>${poolBadge(pool.paused)} <span class="dim">${pool.provider} · ${usage}</span></p>
    ${bar(pool.slots > 48 ? parts : parts.flatMap(([count, tone]) => Array(count).fill([1, tone])), usage)}
    ${table(
      classes,
      {
        Class: (one) => html`${dot(one.color)}${one.name}`,
        Running: (one) => (one.guaranteed ? `${one.running} (${one.guaranteed} guaranteed)` : one.running),
        "In line": (one) => one.in_line,
        "Oldest wait": (one) => duration(one.in_line ? one.oldest_wait_seconds : null),
      },
      "",
    )}
    ${table(
      pool.accounts,
      {
        Account: (one) => one.id,
        Slots: (one) => `${one.busy} of ${one.slots}`,
        "Cost today": (one) => (one.max_cost_per_day ? `${one.cost_today} of ${one.max_cost_per_day}` : "no cap"),
        "Submits a minute": (one) => one.max_submits_per_minute,
      },
      "",
    )}
    ${pool.unconfirmed ? html`<p class="warn">${pool.unconfirmed} held for submits with no clear answer</p>` : nothing}
    ${pool.waiting_at_cap ? html`<p class="warn">${pool.waiting_at_cap} in line wait for midnight UTC, or a higher cap</p>` : nothing}
    ${pool.pauses.map((/** @type {Json} */ pause) => pauseNote(pool, pause))}`;
  return card(pool.id, buttons, content);
}

/** @param {Json[]} cohorts @param {string} last @param {(event: Event) => void} onChange */
function waitsCard(cohorts, last, onChange) {
  // A class has its own colour under the current version, and each earlier version's has another.
  const names = Object.keys(session.policy.classes);
  const earlier = cohorts.filter((one) => one.policy_version !== session.policy.version);
  const colorOf = (/** @type {Json} */ one) =>
    color(earlier.includes(one) ? names.length + earlier.indexOf(one) : names.indexOf(one.class));
  const series = cohorts.map((cohort) => ({
    name: `${cohort.class} (${cohort.policy_version})`,
    color: colorOf(cohort),
    points: cohort.intervals
      .filter((/** @type {Json} */ one) => one.count)
      .map((/** @type {Json} */ one) => [Date.parse(one.at), one.p95_seconds]),
  }));
  const options = Object.entries(WINDOWS).map(([value, [name]]) => html`<option value=${value}>${name}</option>`);
  const beside = html`<span class="dim">p95, from admission to first submit</span>
    <select class="end" aria-label="Time window" @change=${onChange}>${options}</select>`;
  const content = html`${lineChart(series, WINDOWS[last][1], "The p95 wait of each class over time. The table below has the totals.")}
    ${table(
      cohorts,
      {
        Class: (one) => html`${dot(colorOf(one))}${one.class}`,
        Policy: (one) => one.policy_version,
        Started: (one) => one.count,
        p50: (one) => duration(one.p50_seconds),
        p95: (one) => duration(one.p95_seconds),
        Longest: (one) => duration(one.max_seconds),
        "Still waiting": (one) => one.waiting,
        Expired: (one) => one.expired,
      },
      "No task has waited in this window.",
    )}`;
  return card("Waits", beside, content);
}

/** @type {Page} */
export async function overview({ kept }) {
  const last = kept.last ?? "1h";
  const [pools, cohorts, review] = await Promise.all([
    getAll("pools"),
    getAll("waits", { intervals: true, last }),
    get("review/count"),
  ]);
  const sum = (/** @type {Json[]} */ rows, /** @type {string} */ field) =>
    rows.reduce((total, row) => total + row[field], 0);
  const figure = (/** @type {string} */ name, /** @type {unknown} */ value, /** @type {unknown} */ remark) =>
    html`<div class="card"><span class="dim">${name}</span><span class="figure">${value}</span><span class="dim">${remark}</span></div>`;
  const inLine = sum(pools, "in_line");
  const waiting = Math.max(inLine, sum(cohorts, "waiting"));
  const onChange = (/** @type {Event} */ event) => {
    kept.last = /** @type {HTMLSelectElement} */ (event.target).value;
    dispatchEvent(new Event("refresh"));
  };
  return () => html`<h1>Overview</h1>
    <div class="figures">
      ${figure("Slots in use", `${sum(pools, "busy")} / ${sum(pools, "slots")}`, `in ${counted(pools.length, "pool")}`)}
      ${figure("Waiting", waiting, `${inLine} in line, ${waiting - inLine} in backlogs`)}
      ${figure("Oldest wait", duration(Math.max(0, ...cohorts.map((one) => one.oldest_wait_seconds)) || null), "of those in line")}
      ${figure("Need a person", `${review.count}${review.more ? "+" : ""}`, html`<a href="#/review">Decide</a>`)}
    </div>
    <div class="columns">${pools.map(poolCard)}</div>
    ${waitsCard(cohorts, last, onChange)}`;
}
