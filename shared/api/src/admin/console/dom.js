// Building blocks. Text is only ever appended as text, so nothing that a client wrote can become markup.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {Record<string, any>} Json */

/**
 * Makes an element. `tag` may carry classes, as in "p.dim".
 * @param {string} tag @param {Json} [properties] @param {(Child | Child[])[]} children
 */
export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  const { style, ...rest } = properties;
  element.classList.add(...classes);
  Object.assign(element, rest);
  Object.assign(element.style, style);
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} code */
export const words = (code) => code.replaceAll("_", " ");

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "–";
  if (seconds < 90) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 5400 ? `${Number((seconds / 60).toFixed(1))} min` : `${Number((seconds / 3600).toFixed(1))} h`;
}

/** @param {string} at */
export const ago = (at) =>
  h("time", { dateTime: at, title: at }, `${duration(Math.max(0, Date.now() - Date.parse(at)) / 1000)} ago`);

/** @type {Record<string, string>} */
const TONES = { ready: "good", failed: "bad", checking: "warn", submitted: "info" };

/** @param {string} state */
export const stateBadge = (state) => h(`span.badge.${TONES[state] ?? "dim"}`, {}, state);

/** @param {string} id */
export const taskLink = (id) =>
  h("a", { href: `#/tasks/${id}`, title: id, id: `task-${id}` }, h("code", {}, `…${id.slice(-8)}`));

/** @param {string} id */
export const tenantLink = (id) => h("a", { href: `#/tenants/${id}` }, id);

/** @param {string} title @param {Child[]} beside @param {(Child | Child[])[]} children */
export const card = (title, beside, ...children) =>
  h("section.card", {}, h("div.row", {}, h("h2", {}, title), beside), ...children);

/** @param {Json[]} rows @param {Record<string, (row: Json) => Child | Child[]>} columns @param {string} whenEmpty */
export function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return h("p.empty", {}, whenEmpty);
  const head = h(
    "tr",
    {},
    Object.keys(columns).map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      Object.values(columns).map((cell) => h("td", {}, cell(row))),
    ),
  );
  return h("div.scroll", {}, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

/** @param {Record<string, Child>} facts */
export const factList = (facts) =>
  h(
    "dl",
    {},
    Object.entries(facts).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : [])),
  );

/** @param {string} message */
export function toast(message) {
  byId("toast").textContent = message;
  setTimeout(() => byId("toast").textContent === message && byId("toast").replaceChildren(), 6000);
}

/**
 * Asks for confirmation. The dialog stays open, with the error, if `act` fails.
 * @param {string} title @param {string} consequence @param {Record<string, string>} fields labels, by name
 * @param {(values: Json) => Promise<string>} act gives the message to show
 */
export function confirm(title, consequence, fields, act) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  const problem = h("p.bad", { role: "alert" });
  const submit = h("button.primary", {}, "Confirm");
  const inputs = Object.entries(fields).map(([name, label]) =>
    h("label", {}, label, h("input", { name, required: true, autocomplete: "off" })),
  );
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    submit.toggleAttribute("disabled", true);
    try {
      toast(await act(Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (event.target)))));
      dialog.close();
    } catch (error) {
      problem.textContent = /** @type {Error} */ (error).message;
      submit.toggleAttribute("disabled", false);
    }
  };
  const buttons = h("div.row", {}, h("button.end", { type: "button", onclick: () => dialog.close() }, "Back"), submit);
  dialog.replaceChildren(
    h(
      "form.stack",
      { onsubmit },
      h("h2", { id: "dialog-title" }, title),
      h("p.dim", {}, consequence),
      inputs,
      problem,
      buttons,
    ),
  );
  dialog.showModal();
}

/** Calls an operator route. @param {string} path @param {Json} [body] makes it a POST @returns {Promise<Json>} */
export async function api(path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("key")}`, "content-type": "application/json" };
  const reply = await fetch(`v1/${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) }).catch(
    () => {
      throw new Error("reelq cannot be reached.");
    },
  );
  const json = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(json.detail ?? `reelq answered with status ${reply.status}.`, { cause: reply.status });
  return json;
}
