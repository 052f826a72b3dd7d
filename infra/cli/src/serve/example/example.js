const REELQ = ""; // your deployment's URL
const FINAL = ["ready", "failed", "cancelled"];

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const fields = /** @type {HTMLFieldSetElement} */ (document.querySelector("fieldset"));
const status = /** @type {HTMLElement} */ (document.querySelector("[role=status]"));
const cancel = /** @type {HTMLElement} */ (document.querySelector("#cancel"));
const video = /** @type {HTMLVideoElement} */ (document.querySelector("video"));

/** @param {number} seconds */
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

/** Your backend signs a short-lived token for the user who is signed in. An API key never comes to the browser. */
const getToken = async () => (await fetch("/example/token")).text();
let token = await getToken();

/**
 * Calls reelq. Every try carries the same Idempotency-Key, so an order whose reply is lost is still one order.
 * @param {string} method @param {string} path @param {object} [body]
 */
async function api(method, path, body) {
  const key = crypto.randomUUID();
  for (let tries = 1; ; tries++) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json", "idempotency-key": key };
    const reply = await fetch(REELQ + path, { method, headers, body: JSON.stringify(body) }).catch(() => null);
    const json = await reply?.json().catch(() => null);
    if (reply?.ok && json) return json;
    if (reply?.status === 401 && tries === 1) token = await getToken();
    else if (reply && reply.status >= 400 && reply.status < 500) throw new Error(json?.detail ?? "Refused.");
    else {
      status.textContent = "Reconnecting…";
      await sleep(Math.min(tries, 10));
    }
  }
}

/** @param {File} file @param {boolean} holdsRights */
async function upload(file, holdsRights) {
  const made = await api("POST", "/v1/uploads", {
    content_type: file.type,
    size_bytes: file.size,
    holds_rights: holdsRights,
  });
  const put = await fetch(made.url, { method: "PUT", headers: made.headers, body: file });
  if (!put.ok) throw new Error("The image could not be uploaded.");
  return { role: "first_frame", upload: made.id };
}

/** @param {FormData} data */
async function makeVideo(data) {
  const image = /** @type {File} */ (data.get("image"));
  const inputs = image.size ? [await upload(image, data.has("rights"))] : [];
  let task = await api("POST", "/v1/tasks", { model: "wan", prompt: data.get("prompt"), inputs });
  const path = `/v1/tasks/${task.id}`;
  // If it is too late to cancel, the task's own status says so.
  cancel.onclick = () => api("POST", `${path}/cancel`).catch(() => {});
  while (!FINAL.includes(task.state)) {
    status.textContent = task.cancel === "unsupported" ? `${task.message} It cannot be cancelled now.` : task.message;
    cancel.hidden = task.cancel !== null;
    await sleep(2);
    task = await api("GET", path);
  }
  status.textContent = task.error?.message ?? task.message;
  if (task.state === "ready") Object.assign(video, { src: (await api("GET", `${path}/result`)).url, hidden: false });
}

form.onsubmit = async (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const data = new FormData(form);
  fields.disabled = video.hidden = true;
  await makeVideo(data).catch((error) => status.replaceChildren(error.message));
  [fields.disabled, cancel.hidden] = [false, true];
};

fields.disabled = false;

export {};
