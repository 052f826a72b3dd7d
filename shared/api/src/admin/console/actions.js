// Confirming an action, and saying truly what came of it.

import { ApiError, may } from "./session.js";
import { html, nothing, render } from "./vendor/lit-html.js";

/** @import { Json } from "./session.js" */

/** @typedef {{ label: string, value?: string, choices?: string[], optional?: boolean }} Field */

/** @typedef {{ text: string, tone?: "bad", secret?: string }} Outcome */

/**
 * @typedef {object} Action
 * @property {string} right
 * @property {string} name On its button.
 * @property {string} subject What it is done to: the task, the tenant and the amount.
 * @property {string} consequence
 * @property {Record<string, Field>} [fields]
 * @property {(values: Json) => string} [review] Words for a second confirmation, once the fields are filled in.
 * @property {(values: Json) => Promise<Json>} run
 * @property {(reply: Json, values: Json) => Outcome} [outcome]
 */

export const NOTE = { note: { label: "Why? This is kept, under your name." } };

const GOOD_NEWS_MS = 10_000;

/** Bad news and secrets stay until they are dismissed. @param {Outcome} outcome */
function tell({ text, tone, secret }) {
  const notice = document.createElement("div");
  notice.className = `notice ${tone ?? ""}`;
  const content = html`<p>${text} ${secret ? html`<code>${secret}</code>` : nothing}</p>
    <button @click=${() => notice.remove()}>Dismiss</button>`;
  render(content, notice);
  document.getElementById("notices")?.append(notice);
  if (!tone && !secret) setTimeout(() => notice.remove(), GOOD_NEWS_MS);
}

/** @param {string} name @param {Field} field */
function input(name, { label, value, choices, optional }) {
  const option = (/** @type {string} */ choice) => html`<option ?selected=${choice === value}>${choice}</option>`;
  const control = choices
    ? html`<select name=${name}>${choices.map(option)}</select>`
    : html`<input name=${name} value=${value ?? ""} ?required=${!optional} autocomplete="off" />`;
  return html`<label>${label}${control}</label>`;
}

/** Each has a dialog of its own, and keeps what was on the page when it opened. @param {Action} action */
function confirm({ name, subject, consequence, fields = {}, review, run, outcome }) {
  const dialog = document.createElement("dialog");
  const title = `${name} ${subject}`;
  let reviewed = "";

  const onSubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    const typed = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
    const values = Object.fromEntries(typed.map(([field, value]) => [field, String(value).trim()]));
    if (review && review(values) !== reviewed) {
      reviewed = review(values);
      return draw(false, "");
    }
    draw(true, "");
    try {
      const reply = await run(values);
      const plain = { text: `${title}: ${reply.repeated ? "already done, so nothing has changed" : "done"}.` };
      tell(reply.repeated || !outcome ? plain : outcome(reply, values));
      dialog.close();
    } catch (error) {
      const isRefusal = error instanceof ApiError && error.status;
      const words = `${isRefusal ? "Not done." : "It may or may not have been done."} ${/** @type {Error} */ (error).message}`;
      if (dialog.open) draw(false, words);
      else tell({ text: `${title}: ${words}`, tone: "bad" });
    }
    dispatchEvent(new Event("refresh"));
  };

  /** @param {boolean} isUnderWay @param {string} problem */
  function draw(isUnderWay, problem) {
    const form = html`<form class="stack" @submit=${onSubmit}>
      <h2>${title}?</h2>
      <p class="dim">${consequence}</p>
      ${Object.entries(fields).map(([field, about]) => input(field, about))}
      <p><b>${reviewed}</b></p>
      <p class="bad" role="alert">${problem}</p>
      <div class="row">
        <button class="end" type="button" @click=${() => dialog.close()}>Back</button>
        <button class="primary" ?disabled=${isUnderWay}>${review && !reviewed ? "Next" : "Confirm"}</button>
      </div>
    </form>`;
    render(form, dialog);
  }

  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  draw(false, "");
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * Nothing, if the operator's role may not take the action. One that does not apply just now keeps its place, so that no
 * other button slides under the pointer.
 * @param {Action} action
 */
export function button(action, applies = true) {
  if (!may(action.right)) return nothing;
  return html`<button aria-disabled=${!applies} @click=${() => applies && confirm(action)}>${action.name}</button>`;
}
