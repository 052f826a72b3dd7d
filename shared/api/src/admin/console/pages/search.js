// What a pasted id names.

import { card, href } from "../parts.js";
import { get } from "../session.js";
import { html, nothing } from "../vendor/lit-html.js";

/** @import { Page } from "../parts.js" */

/** @type {Page} */
export async function search(view) {
  const found = await get("search", { text: view.query.get("text") });
  const { text } = found;
  /** @type {[string, string][]} */
  const places = [
    ...found.tasks.map((/** @type {string} */ id) => [`The task ${id}`, href(`/tasks/${id}`)]),
    ...found.tenants.map((/** @type {string} */ id) => [`The tenant ${id}`, href(`/tenants/${id}`)]),
    ...(found.pool ? [[`The pool ${text}`, href("/")]] : []),
    ...(found.policy_version ? [[`The policy version ${text}`, href(`/policy/${text}`)]] : []),
    ...(found.admin_key ? [[`The operator's key ${text}`, href("/keys")]] : []),
  ];
  const isCertain = places.length === 1 && (found.tasks.length === 1 || found.tenants[0] === text);
  if (isCertain && location.hash.startsWith("#/search")) location.replace(places[0][1]);
  const link = (/** @type {[string, string]} */ [name, target]) => html`<p><a href=${target}>${name}</a></p>`;
  /** @type {[string, string][]} */
  const others = [
    ["All tenants whose names start so", href("/tenants", { name: text })],
    ["Tasks of a user with this id", href("/tasks", { user: text })],
    ["Tasks of a batch with this name", href("/tasks", { batch: text })],
    ["Who did what to it", href("/activity", { about: text })],
  ];
  const none = html`<p class="dim">No task, job, tenant, pool or version has this id. A task's id has 38 characters.</p>`;
  return () => html`<h1>${text}</h1>
    ${card("Found", nothing, places.length ? places.map(link) : none)} ${card("Look further", nothing, others.map(link))}`;
}
