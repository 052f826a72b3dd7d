// What several pages show.

import { api, confirm, h, words } from "./dom.js";

/** @typedef {import("./dom.js").Json} Json */

/** @param {Json} attempt */
export const outcomeWords = (attempt) => words([attempt.outcome, attempt.reason].filter(Boolean).join(": "));

export const RESOLUTIONS = {
  attach: "You found its job at the provider. reelq tracks that job, and gives its video to this tenant.",
  resubmit: "It is queued once more. If the earlier attempt did start, the provider bills both.",
  release: "It ends as failed, and the tenant pays nothing.",
  charge: "It ends as failed, and the tenant pays its price without a video.",
};

export const NOTE = { note: "Why? This goes in the journal." };

/** @param {string} color */
export const dot = (color) => h("span.dot", { style: { background: color } });

/** @param {[number, string | undefined][]} parts sizes, and colours @param {string} label */
export const bar = (parts, label, kind = "div.bar") =>
  h(
    kind,
    { role: "img", ariaLabel: label },
    parts.map(([size, background]) => size > 0 && h("i", { style: { flexGrow: size, background } })),
  );

/** @param {Json} page @param {string} path */
export const nextPage = (page, path) =>
  page.next && h("a", { href: `#${path}?after=${encodeURIComponent(page.next)}` }, "Next page →");

/** A button that confirms, then posts. @param {string} name @param {string} subject @param {string} consequence @param {Record<string, string>} fields @param {string} path */
export function action(name, subject, consequence, fields, path, extra = {}) {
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
export const capital = (name) => name[0].toUpperCase() + name.slice(1);

/** @param {Json} task */
export const resolveButtons = (task) =>
  Object.entries(RESOLUTIONS).map(([name, consequence]) => {
    const fields = name === "attach" ? { provider_job_id: "The provider's job id", ...NOTE } : NOTE;
    const decision = { action: name, attempt: task.attempts.at(-1).number };
    return action(capital(name), "this task", consequence, fields, `tasks/${task.id}/resolve`, decision);
  });
