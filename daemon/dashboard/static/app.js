// The frame: which page is shown, the theme, and whether the daemon answers.

import { Notices } from "./actions.js";
import { follow, link, TROUBLES } from "./api.js";
import { Devices } from "./devices.js";
import { h, prose } from "./dom.js";
import { Impact } from "./impact.js";
import { Lessons } from "./lessons.js";
import { refreshSoon, useQuery } from "./live.js";
import { Overview } from "./overview.js";
import { isOpen } from "./patch.js";
import { render } from "./preact.js";
import { Projects } from "./projects.js";
import { Review } from "./review.js";
import { href, route } from "./route.js";

const PAGES = {
  impact: ["Impact", Impact],
  review: ["Review", Review],
  lessons: ["Lessons", Lessons],
  projects: ["Projects", Projects],
  devices: ["Devices", Devices],
  overview: ["Health", Overview],
};

const lastPlaces = {}; // so that a page's link leads back to its search

function applyTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = localStorage.theme ?? system;
}

function switchTheme() {
  localStorage.theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  applyTheme();
}

function sidebar(page, status, patches = []) {
  const counts = status ? { review: status.review + patches.filter(isOpen).length, overview: status.errors } : {};
  const entry = ([name, [label]]) =>
    h("a", { href: href({ page: name, query: name === page ? {} : lastPlaces[name]?.query }), "aria-current": name === page ? "page" : null },
      label, counts[name] > 0 && h(`span.count.${name === "overview" ? "danger" : ""}`, { id: `${name}-count` }, counts[name]));
  const isOnline = link.get() === "online";
  return h("aside.sidebar", null,
    h("a.brand", { href: "#/impact" }, h("img", { src: "/static/mark.svg", alt: "", width: 24, height: 24 }), h("span", null, "reflectd")),
    h("nav", { "aria-label": "Pages" }, Object.entries(PAGES).map(entry)),
    h("footer", null,
      h(`span.presence.${isOnline ? "online" : ""}`, { id: "link" }, isOnline ? status?.device.name : "Not connected"),
      h("button.quiet", { id: "theme", onClick: switchTheme, "aria-label": "Switch between light and dark" }, "◐")));
}

function App() {
  const [wanted, trouble] = [route.use(), TROUBLES[link.use()]];
  const place = Object.hasOwn(PAGES, wanted.page) ? wanted : { ...wanted, page: "impact" };
  const [status, patches] = [useQuery("status/show").data, useQuery("patches/listing").data];
  if (place.subject !== "new") lastPlaces[place.page] = place;
  return [
    sidebar(place.page, status, patches),
    h("main", null,
      trouble && h("p.warning.danger.offline", { role: "alert" }, prose(`${trouble} What you see may be out of date.`)),
      h(PAGES[place.page][1], { place, status })),
    h(Notices),
  ];
}

matchMedia("(prefers-color-scheme: dark)").onchange = applyTheme;
history.scrollRestoration = "manual";
applyTheme();
render(h(App), document.body);
follow(refreshSoon);
