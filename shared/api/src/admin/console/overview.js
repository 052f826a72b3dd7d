// The overview: pools, lines and waits.

import { lineChart } from "./chart.js";
import { api, card, duration, h, table, words } from "./dom.js";
import { action, bar, dot } from "./parts.js";

/** @typedef {import("./dom.js").Json} Json */

/** What must outlast a refresh of the page. */
const view = { window: "1h" };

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
  const [pools, waits] = await Promise.all([
    api("pools?limit=100"),
    api(`waits?limit=100&intervals=true&last=${view.window}`),
  ]);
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
        duration(Math.max(0, ...waits.data.map((/** @type {Json} */ one) => one.oldest_wait_seconds)) || null),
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
