// Signing in, routing, and keeping the page fresh.

import { api, byId, h } from "./dom.js";
import { overview } from "./overview.js";
import { review } from "./review.js";
import { task } from "./task.js";
import { tenant, tenants } from "./tenants.js";

const REFRESH_MS = 5000;

/** @type {[RegExp, (id: string, after: string, review: import("./dom.js").Json) => Promise<import("./dom.js").Child[]>][]} */
const ROUTES = [
  [/^\/review$/, review],
  [/^\/tenants$/, tenants],
  [/^\/tenants\/([\w.-]+)$/, tenant],
  [/^\/tasks\/(.+)$/, task],
];

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
let latest = 0;

/** @param {import("./dom.js").Child[]} children */
function show(children) {
  const focused = document.activeElement;
  byId("page").replaceChildren(...h("div", {}, children).childNodes);
  // A refresh must not take the keyboard's place away.
  if (!focused || focused.isConnected) return;
  const sameLink = [...byId("page").querySelectorAll("a")].find(
    (link) => link.getAttribute("href") === focused.getAttribute("href"),
  );
  (document.getElementById(focused.id) ?? sameLink ?? byId("page")).focus({ preventScroll: true });
}

function signIn(problem = "") {
  latest += 1;
  sessionStorage.removeItem("key");
  document.body.classList.add("signed-out");
  const input = /** @type {HTMLInputElement} */ (h("input", { type: "password", required: true, pattern: "[ -~]+" }));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    sessionStorage.setItem("key", input.value.trim());
    render(true);
  };
  const hint = h("p.dim", {}, "The key stays in this tab, and your decisions are journalled under its name.");
  const form = h(
    "form.stack",
    { onsubmit },
    h("h1", {}, "Sign in"),
    h("label", {}, "Admin key", input),
    hint,
    h("p.bad", { role: "alert" }, problem),
    h("button.primary", {}, "Sign in"),
  );
  show([h("section.card.narrow", {}, form)]);
  input.focus();
}

/** @param {boolean} navigated whether the page shown is no longer the one wanted */
async function render(navigated) {
  if (!sessionStorage.getItem("key")) return navigated ? signIn() : undefined;
  const turn = ++latest;
  const [path, query] = location.hash.slice(1).split("?");
  const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [/^/, overview];
  const after = new URLSearchParams(query).get("after");
  try {
    const waiting = await api("review?limit=100");
    const children = await page(
      encodeURIComponent(path.match(pattern)?.[1] ?? ""),
      after ? `&after=${encodeURIComponent(after)}` : "",
      waiting,
    );
    if (turn !== latest || dialog.open) return;
    document.body.classList.remove("signed-out");
    Object.assign(byId("review-count"), { hidden: waiting.data.length === 0, textContent: waiting.data.length });
    byId("trouble").hidden = true;
    show(children);
  } catch (caught) {
    const error = /** @type {Error} */ (caught);
    if (turn !== latest) return;
    if (error.cause === 401 || error.cause === 403) return signIn(error.message);
    const isMissing = error.cause === 404;
    if (navigated) show([h("section.card", {}, h("p.empty", {}, error.message))]);
    Object.assign(byId("trouble"), {
      hidden: isMissing,
      textContent: `${error.message} What you see may be out of date; trying again.`,
    });
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${path.split("/")[1] ?? ""}` ? "page" : null;
  }
}

// The demo's link carries its key in the fragment, which is never sent to a server.
if (location.hash.startsWith("#key=")) {
  sessionStorage.setItem("key", location.hash.slice(5));
  history.replaceState(null, "", "#/");
}
const root = document.documentElement.style;
root.colorScheme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const isDark = root.colorScheme ? root.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.colorScheme);
};
byId("sign-out").onclick = () => signIn();
byId("find").onsubmit = (event) => {
  event.preventDefault();
  location.hash = `/tasks/${String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("id")).trim()}`;
};
dialog.onclose = () => render(false);
addEventListener("hashchange", () => render(true).then(() => sessionStorage.getItem("key") && byId("page").focus()));
addEventListener("refresh", () => render(false));

await render(true);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  const isInUse = dialog.open || document.activeElement instanceof HTMLSelectElement || getSelection()?.toString();
  if (!document.hidden && !isInUse) await render(false);
}
