import { describe, describeMedia, hasEnded, Reelq, ReelqError } from "reelq";

/** @import { Model, ModelOption, Order, Task } from "reelq" */

const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const form = /** @type {HTMLFormElement} */ (find("form"));
const status = find("[role=status]");
const say = (/** @type {Error} */ error) => status.replaceChildren(error.message);

// Your backend signs a short-lived token for the user who is signed in. An API key never comes to the browser.
const reelq = new Reelq({
  token: "/example/token",
  onConnection: (up) => find("#offline").toggleAttribute("hidden", up),
});

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {(Node | string)[]} children
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} name @param {(string | number)[]} values @param {unknown} [chosen] */
const select = (name, values, chosen) =>
  make("select", { name }, ...values.map((value) => make("option", { selected: value === chosen }, String(value))));

/** @param {string} name @param {ModelOption} option */
function optionField(name, { type, choices, min, max, longest, default: value }) {
  if (choices) return select(name, [...(value ? [] : [""]), ...Object.keys(choices)], value);
  if (type === "flag") return make("input", { name, type: "checkbox", checked: value });
  if (type === "text") return make("input", { name, maxLength: longest, value: value ?? "" });
  return make("input", { name, type: "number", min, max, step: type === "integer" ? 1 : "any", value: value ?? "" });
}

/** @param {Model} model */
function drawChoices(model) {
  const row = (/** @type {string} */ name, /** @type {Node} */ field, hint = "") =>
    make("label", {}, make("span", {}, name.replaceAll("_", " "), make("small", {}, hint)), field);
  const sizes = model.sizes.map(({ size }) => size);
  Object.assign(form.prompt, { maxLength: model.longest_prompt, required: !model.prompt_optional });
  find("#choices").replaceChildren(
    row("seconds", select("seconds", model.features.generate, model.default_seconds)),
    row("size", select("size", sizes)),
    ...Object.entries(model.options).map(([name, option]) => row(name, optionField(`option:${name}`, option))),
    ...Object.entries(model.media).map(([role, media]) => {
      const limits = { accept: media.content_types.join(), multiple: media.most > 1, required: media.least > 0 };
      return row(role, make("input", { name: `file:${role}`, type: "file", ...limits }), describeMedia(media));
    }),
  );
}

/** @type {WeakMap<File, string>} */
const uploads = new WeakMap();

/** @param {Model} model @returns {Promise<Order>} */
async function readOrder(model) {
  /** @type {Order["options"]} */
  const options = {};
  const inputs = [];
  for (const name of Object.keys(model.options)) {
    const { type, value, checked } = form[`option:${name}`];
    if (value) options[name] = type === "checkbox" ? checked : type === "number" ? Number(value) : value;
  }
  for (const [role, media] of Object.entries(model.media)) {
    for (const file of form[`file:${role}`].files) {
      if (!uploads.has(file)) status.textContent = "Uploading…";
      const upload = uploads.get(file) ?? (await reelq.upload(file, { media, holdsRights: form.rights.checked }));
      uploads.set(file, upload);
      inputs.push({ role, upload });
    }
  }
  const seconds = Number(form.seconds.value);
  return { model: model.id, prompt: form.prompt.value, seconds, size: form.size.value, options, inputs };
}

/** @param {Task} task @param {"prepend" | "append"} where */
async function show(task, where) {
  if (task.deletion_requested || document.getElementById(task.id)) return;
  const words = make("p", {});
  const complain = (/** @type {Error} */ error) => words.replaceChildren(error.message);
  const cancel = make("button", { onclick: () => reelq.cancel(task.id).then(update, complain) }, "Cancel");
  const title = `${new Date(task.created_at).toLocaleString()} · ${task.model} · ${task.seconds} s`;
  const item = make("li", { id: task.id }, make("small", {}, title), words, cancel);
  function update(/** @type {Task} */ now) {
    words.textContent = describe(now);
    cancel.hidden = hasEnded(now) || now.cancel !== null;
  }
  find("ul")[where](item);
  if ((await reelq.watch(task, update).catch(complain))?.state !== "ready") return;
  const video = make("video", {
    controls: true,
    muted: true,
    loop: true,
    preload: "metadata",
    autoplay: !hasEnded(task),
  });
  const save = (/** @type {File} */ file) =>
    make("a", { href: URL.createObjectURL(file), download: file.name }).click();
  item.append(video, make("button", { onclick: () => reelq.download(task.id).then(save, complain) }, "Save"));
  reelq.play(video, task.id, { onError: complain });
}

/** @param {string | null} [after] */
async function showEarlier(after) {
  const { data, next } = await reelq.list(after);
  for (const task of data) show(task, "append");
  Object.assign(find("#earlier"), { hidden: !next, onclick: () => showEarlier(next).catch(say) });
}

async function start() {
  for (const placed of await reelq.resume()) placed instanceof ReelqError ? say(placed) : show(placed, "prepend");
  await showEarlier();
  const models = (await reelq.models()).filter((model) => model.features.generate);
  const chosen = () => models[form.model.selectedIndex];
  form.model.append(...models.map(({ id }) => make("option", {}, id)));
  form.model.onchange = () => drawChoices(chosen());
  drawChoices(chosen());

  // The order may cost no more than the price that was shown for it.
  const quote = async () => {
    const order = await readOrder(chosen());
    const { price, currency } = await reelq.quote({ ...order, prompt: order.prompt || "…" });
    find("output").textContent = `Price: ${price} ${currency}`;
    status.textContent = "";
    return price;
  };
  let shown = quote();
  form.onchange = (/** @type {Event} */ event) => {
    if (event.target === form.prompt) return;
    find("output").textContent = "";
    shown = shown.then(quote, quote);
    shown.catch(say);
  };
  form.onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    find("fieldset").toggleAttribute("disabled", true);
    try {
      const price = await shown.catch(quote);
      status.textContent = "Ordering…";
      show(await reelq.order({ ...(await readOrder(chosen())), max_price: price }), "prepend");
      status.textContent = "";
    } catch (error) {
      if (error instanceof ReelqError && error.code === "price_too_high") shown = quote();
      await shown.catch(() => {});
      say(/** @type {Error} */ (error));
    }
    find("fieldset").toggleAttribute("disabled", false);
  };
  find("fieldset").toggleAttribute("disabled", false);
  await shown;
}

start().catch(say);
