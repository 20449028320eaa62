// Finding a lesson. The daemon filters, and only the rows that are shown are sent.

import { call } from "./api.js";
import { act, badge, code, counted, empty, fill, h, header, latest } from "./dom.js";
import { lessonPane } from "./lesson.js";

const PAGE = 50;
const MOST = 2000;
const FILTERS = {
  live: ["Live", "active", "core"],
  core: ["Core", "core"],
  active: ["Active", "active"],
  archived: ["Archived", "archived"],
  proposed: ["Proposed", "proposed"],
  retired: ["Retired", "merged", "superseded", "rejected"],
  all: ["Any status", "active", "core", "archived", "proposed", "merged", "superseded", "rejected"],
};

function row(lesson, selected) {
  return h("a.item", { href: `#/lessons/${lesson.id}`, "aria-current": lesson.id === selected && "true" },
    h("span.title", null, lesson.title),
    h("span.meta", null,
      lesson.status !== "active" && badge(lesson.status),
      lesson.shared && badge("shared"),
      h("span.muted.clip", null, lesson.project ?? "global"),
      h(`progress.${lesson.status}`, { max: 100, value: lesson.strength, "aria-label": "Strength" }),
      h("span.strength", null, Math.round(lesson.strength))));
}

export function lessons() {
  let limit = PAGE;
  let selected = null;
  const restart = () => {
    limit = PAGE;
    act(refreshList);
  };
  const search = h("input", { type: "search", placeholder: "Search lessons  ( / )", "aria-label": "Search", oninput: restart });
  const options = Object.entries(FILTERS).map(([value, [name]]) => h("option", { value }, name));
  const status = h("select", { "aria-label": "Status", onchange: restart }, options);
  const project = h("select", { "aria-label": "Project", onchange: restart });
  const [list, pane] = [h("div.card.list"), lessonPane()];
  const element = h("div.stack.split-page", null,
    header("Lessons", "Everything that agents can be told, strongest first."),
    h("div.toolbar", null, search, status, project),
    h("div.split", null, list, pane.element));

  function showList({ total, lessons }) {
    const more = () => {
      limit = Math.min(limit + 4 * PAGE, MOST);
      act(refreshList);
    };
    const isFiltered = search.value || project.value || status.value !== "live";
    const nothing = isFiltered
      ? empty("No lesson matches", "Try fewer words, or another status or project.")
      : empty("No lessons yet", code("reflectd run"), " learns from your agents' history, and ", code("reflectd add"), " writes one.");
    const rest = total > lessons.length && limit < MOST && h("button.quiet", { onclick: more }, "Show more");
    fill(list, total ? [lessons.map((lesson) => row(lesson, selected)), h("p.total.muted", null, counted(total, "lesson"), rest)] : nothing);
  }

  function showProjects(projects) {
    const choices = [["", "All projects"], ["global", "Global"], ...projects.map(({ id, name }) => [id, name])];
    if (String([...project.options].map(({ value, textContent }) => [value, textContent])) === String(choices)) return;
    const chosen = project.value;
    fill(project, choices.map(([value, name]) => h("option", { value, selected: value === chosen }, name)));
  }

  const query = () => ({ text: search.value, statuses: FILTERS[status.value].slice(1), project: project.value, limit });
  const refreshList = latest(() => call("browse/lessons", query()), showList);
  return {
    element,
    open(subject) {
      const isFilter = Object.hasOwn(FILTERS, subject);
      if (isFilter) status.value = subject;
      selected = isFilter ? null : subject;
      element.classList.toggle("has-selection", Boolean(selected));
      pane.open(selected);
    },
    refresh: () => Promise.all([refreshList(), pane.refresh(), call("projects/listing").then(showProjects)]),
    key(event) {
      if (event.key !== "/") return;
      event.preventDefault();
      search.focus();
    },
  };
}
