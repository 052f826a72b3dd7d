// Signing in, routing, and keeping the page fresh. A refresh changes only the parts of the page that differ.

import { activity } from "./pages/activity.js";
import { keys } from "./pages/keys.js";
import { margin } from "./pages/margin.js";
import { overview } from "./pages/overview.js";
import { policy } from "./pages/policy.js";
import { review } from "./pages/review.js";
import { search } from "./pages/search.js";
import { task } from "./pages/task.js";
import { tasks } from "./pages/tasks.js";
import { ledger, tenant } from "./pages/tenant.js";
import { tenants } from "./pages/tenants.js";
import { badge, capital, duration, href } from "./parts.js";
import { ApiError, get, session } from "./session.js";
import { html, nothing, render } from "./vendor/lit-html.js";

/** @import { Page, View } from "./parts.js" */

const REFRESH_MS = 3000;
const POLICY_FRESH_MS = 30_000;
const MENU = ["", "review", "tasks", "tenants", "margin", "policy", "activity", "keys"];

/** @type {Record<string, Page>} */
const LISTS = { review, tasks, tenants, margin, policy, activity, keys, search };
/** @type {Record<string, Page>} The pages whose path has an id. */
const DETAILS = { tasks: task, tenants: tenant, ledger, policy };

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {{ view: View, page: Page, holder: HTMLElement, draw: () => unknown, turn: number, readAt: number } | null} */
let visit = null;
let trouble = "";
let underReview = "";
let policyReadAt = 0;

function drawHeader() {
  const section = visit?.view.path.split("/")[1] ?? "";
  const link = (/** @type {string} */ name) =>
    html`<a href="#/${name}" aria-current=${name === section ? "page" : nothing}>${capital(name || "overview")}
      ${name === "review" && underReview ? badge("warn", underReview) : nothing}</a>`;
  const onSearch = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    location.hash = href("/search", Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (event.target))));
  };
  const tools = html`<nav aria-label="Pages">${MENU.map(link)}</nav>
    <form role="search" @submit=${onSearch}>
      <input name="text" aria-label="Search" placeholder="Any id, or a tenant" required />
    </form>
    <button @click=${() => signOut("")}>Sign out</button>`;
  const header = html`<a class="brand" href="#/">reel<b>q</b></a>${visit ? tools : nothing}
    <button @click=${switchTheme}>Theme</button>`;
  render(header, byId("header"));
}

function drawFreshness() {
  const age = visit?.readAt ? `Updated ${duration(Math.round((Date.now() - visit.readAt) / 1000))} ago` : "Loading…";
  const who = session.me ? `${session.me.name} (${session.me.role}) · ` : "";
  const warning = html`<p class="trouble" role="alert">${trouble} What you see may be out of date.</p>`;
  render(visit ? html`${trouble ? warning : nothing}<p class="dim">${who}${age}</p>` : nothing, byId("freshness"));
  document.body.classList.toggle("stale", Boolean(visit && trouble));
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}

/** Each visit draws into a holder of its own, so that a late reply for an earlier one shows nowhere. */
function newHolder() {
  const holder = document.createElement("div");
  byId("page").replaceChildren(holder);
  return holder;
}

/** @param {string} problem */
function signOut(problem) {
  sessionStorage.removeItem("key");
  session.me = null;
  visit = null;
  byId("notices").replaceChildren();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const onSubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    signIn(String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("key")));
  };
  const form = html`<form class="card narrow stack" @submit=${onSubmit}>
    <h1>Sign in</h1>
    <label>Admin key<input name="key" type="password" required pattern="[ -~]+" /></label>
    <p class="dim">The key stays in this tab, and what you do is recorded under its name.</p>
    <p class="bad" role="alert">${problem}</p>
    <button class="primary">Sign in</button>
  </form>`;
  render(form, newHolder());
  byId("page").querySelector("input")?.focus();
  drawHeader();
  drawFreshness();
}

/** @param {string} key */
async function signIn(key) {
  sessionStorage.setItem("key", key.trim());
  try {
    session.me = await get("me");
    navigate();
  } catch (error) {
    signOut(/** @type {Error} */ (error).message);
  }
}

function navigate() {
  // The demo's link carries its key in the fragment, which is never sent to a server.
  if (location.hash.startsWith("#key=")) {
    const key = location.hash.slice(5);
    history.replaceState(null, "", "#/");
    return void signIn(key);
  }
  if (!sessionStorage.getItem("key")) return signOut("");
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  const [, name = "", id = ""] = path.split("/");
  const pages = id ? DETAILS : LISTS;
  const holder = newHolder();
  const view = { path, id: encodeURIComponent(id), query: new URLSearchParams(query), kept: {}, redraw };
  visit = {
    view,
    page: Object.hasOwn(pages, name) ? pages[name] : overview,
    holder,
    draw: () => nothing,
    turn: 0,
    readAt: 0,
  };
  scrollTo(0, 0);
  byId("page").focus({ preventScroll: true });
  redraw();
  refresh();
}

function redraw() {
  if (visit) render(visit.draw(), visit.holder);
  drawHeader();
  drawFreshness();
}

async function readPolicy() {
  if (Date.now() - policyReadAt < POLICY_FRESH_MS) return;
  session.policy = (await get("policy")).policy;
  policyReadAt = Date.now();
}

async function refresh() {
  const mine = visit;
  if (!mine) return;
  const turn = ++mine.turn;
  const isLatest = () => visit === mine && mine.turn === turn;
  try {
    session.me ??= await get("me");
    const [{ count, more }, draw] = await Promise.all([get("review/count"), mine.page(mine.view), readPolicy()]);
    if (!isLatest()) return;
    underReview = count ? `${count}${more ? "+" : ""}` : "";
    Object.assign(mine, { draw, readAt: Date.now() });
    trouble = "";
  } catch (error) {
    if (!isLatest()) return;
    if (!(error instanceof ApiError)) throw error;
    if (error.status === 401 || error.status === 403) return signOut(error.message);
    trouble = error.status ? "" : error.message;
    if (error.status)
      Object.assign(mine, { draw: () => html`<p class="card empty">${error.message}</p>`, readAt: Date.now() });
  }
  redraw();
}

document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
addEventListener("hashchange", navigate);
addEventListener("resize", redraw);
addEventListener("refresh", () => {
  policyReadAt = 0;
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
setInterval(drawFreshness, 1000);
navigate();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh().catch(reportError);
}
