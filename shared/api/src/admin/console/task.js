// One task: its order, timeline and attempts.

import { api, card, factList, h, stateBadge, table, tenantLink, words } from "./dom.js";
import { action, NOTE, outcomeWords, RESOLUTIONS, resolveButtons } from "./parts.js";

/** @typedef {import("./dom.js").Json} Json */

/** @param {Json} score */
const scoreWords = (score) =>
  `score ${score.total.toFixed(1)} = base ${score.base} + aging ${score.aging.toFixed(1)}${score.guaranteed ? ", within its class's guarantee" : ""}`;

/** Jobs on the provider's list that could be this task's. @param {Json} task */
function candidatesCard(task) {
  const attempt = task.attempts.at(-1);
  const attach = (/** @type {Json} */ { provider_job_id }) =>
    action("Attach", provider_job_id, RESOLUTIONS.attach, NOTE, `tasks/${task.id}/resolve`, {
      action: "attach",
      attempt: attempt.number,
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
      attempt.more_candidates && h("p.dim", {}, "These are the likeliest. The provider's list has more."),
    )
  );
}

/** @param {Json} step */
function timelineStep(step) {
  const details = [step.score && scoreWords(step.score), step.attempt && outcomeWords(step.attempt), step.note].filter(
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
          Outcome: (attempt) => outcomeWords(attempt),
          "Provider's job": (attempt) => h("code", {}, attempt.provider_job_id ?? "–"),
          Cause: (attempt) => attempt.cause ?? "–",
          "Provider's cost, USD": (attempt) => attempt.provider_cost_usd ?? "–",
        },
        "It has not been sent to a provider.",
      ),
    ),
  ];
}
