// The frame: which page is shown, the theme, and keeping everything current.

import { call, follow } from "./api.js";
import { devices } from "./devices.js";
import { fill, toast } from "./dom.js";
import { lessons } from "./lessons.js";
import { overview } from "./overview.js";
import { review } from "./review.js";

const PAGES = { overview, lessons, review, devices };
// A first sync is thousands of events; the page catches up a few times a second at most.
const PACE_MS = 300;

const byId = (id) => document.getElementById(id);
let shown = { name: "" };
let isRefreshing = false;
let isStale = false;

async function refreshFrame() {
  const [status, patches] = await Promise.all([call("status/show"), call("patches/listing")]);
  byId("review-count").textContent = status.review + patches.filter((patch) => patch.state === "ready").length || "";
  byId("errors-count").textContent = status.errors || "";
  if (byId("link").classList.contains("online")) byId("link").textContent = status.device.name;
}

async function refresh() {
  isStale = true;
  if (isRefreshing || document.hidden) return;
  isRefreshing = true;
  while (isStale) {
    isStale = false;
    await Promise.all([shown.page.refresh(), refreshFrame()]).catch((error) => toast(error.message, "danger"));
    await new Promise((resolve) => setTimeout(resolve, PACE_MS));
  }
  isRefreshing = false;
}

function route() {
  const [wanted, subject] = location.hash.slice(2).split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "overview";
  if (name !== shown.name) {
    shown = { name, page: PAGES[name]() };
    fill(byId("page"), shown.page.element);
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  }
  shown.page.open?.(subject);
  shown.page.refresh().catch((error) => toast(error.message, "danger"));
}

function showLink(isOnline) {
  byId("link").classList.toggle("online", isOnline);
  byId("link").textContent = isOnline ? "" : "Daemon not reachable";
}

function applyTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.theme ?? system;
}

byId("theme").onclick = () => {
  localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  applyTheme();
};
matchMedia("(prefers-color-scheme: dark)").onchange = applyTheme;
addEventListener("keydown", (event) => {
  const isTyping = event.target.closest("input, textarea, select, dialog");
  if (!(isTyping || event.metaKey || event.ctrlKey || event.altKey)) shown.page.key?.(event);
});
addEventListener("hashchange", route);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
applyTheme();
route();
follow(refresh, showLink);
