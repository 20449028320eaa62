// Finding lessons. The daemon filters, and only the rows that are shown are sent.

import { button } from "./actions.js";
import { badge, counted, empty, h, header, number, projectChoices, prose, select, useKeys, waiting } from "./dom.js";
import { drafts, Editor, isUnsaved, NEW, startEditing } from "./editor.js";
import { Lesson, scopeOf, statusBadge } from "./lesson.js";
import { forget, isLive, move, restore, retire } from "./lesson-actions.js";
import { useQuery, useSteadyOrder } from "./live.js";
import { useLayoutEffect, useRef } from "./preact-hooks.js";
import { go, href, route, useScrollMemory } from "./route.js";
import { useSelection } from "./selection.js";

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

function row(lesson, place, selection) {
  return h("div.row", { key: lesson.id }, selection.box(lesson),
    h("a.item", { href: href({ ...place, subject: lesson.id }), "aria-current": lesson.id === place.subject ? "true" : null },
      h("span.title", null, prose(lesson.title)),
      h("span.meta", null,
        lesson.status !== "active" && statusBadge(lesson),
        lesson.local && badge("local"),
        isUnsaved(drafts.get()[lesson.id]) && badge("unsaved"),
        h("span.muted.clip", null, [lesson.project ?? "global", scopeOf(lesson)].filter(Boolean).join(" · ")),
        h(`progress.${lesson.status}`, { max: 100, value: lesson.strength, "aria-label": "Strength" }),
        h("span.strength", null, Math.round(lesson.strength)))));
}

function bulkActions({ chosen, clear }, lessons) {
  const shown = lessons.filter(({ id }) => chosen.includes(id));
  const clearing = (work) => async () => (await work()) && clear();
  return h("div.actions", null,
    !shown.every(isLive) && button("Restore", clearing(() => restore(chosen, shown))),
    shown.some(({ status }) => status !== "rejected") && button("Retire", clearing(() => retire(chosen))),
    button("Move", clearing(() => move(chosen, shown.map(({ title }) => title)))),
    button("Forget", clearing(() => forget(chosen)), "danger"));
}

function List({ place }) {
  const { q: text = "", project = "", n } = place.query;
  const status = Object.hasOwn(FILTERS, place.query.status) ? place.query.status : "live";
  const [limit, name] = [Math.min(Math.max(Math.floor(n) || 0, PAGE), MOST), JSON.stringify([text, status, project])];
  const found = useQuery("browse/lessons", { text, statuses: FILTERS[status].slice(1), project, limit });
  // While the next answer is on its way, the last one stays, under the name of the search that it answers.
  const answered = useRef();
  if (found.data) answered.current = name;
  const { total, hidden, ids = [], lessons: ranked = [] } = found.earlier ?? {};
  const lessons = useSteadyOrder(ranked, answered.current);
  const inOrder = [...new Set([...lessons.map(({ id }) => id), ...ids])];
  const selection = useSelection(answered.current === name ? inOrder : [], name);
  const isNarrow = matchMedia("(max-width: 860px)").matches;
  const list = useScrollMemory(`lessons ${answered.current}`, Boolean(found.earlier) && !(isNarrow && place.subject));
  drafts.use();

  const count = selection.chosen.length;
  const showAll = () => go({ query: { status: "all", project: "", n: "" } });
  const nothing = text || project || status !== "live"
    ? empty("No lesson matches", hidden ? "None with this status and project." : "Try fewer words, or another status or project.")
    : empty("No lessons yet", "Add one, or let `reflectd run` learn from your agents' history.");
  return h("div.card.list", { ref: list, "aria-busy": !found.data && !found.error },
    !found.earlier ? waiting(found) : [
      h("div.bar", null,
        selection.all,
        h("span.total.muted", null, count ? `${number(count)} of ${number(total)} selected` : counted(total, "lesson")),
        count > 0 ? bulkActions(selection, lessons) : hidden > 0 && h("button.quiet.link", { onClick: showAll }, `${number(hidden)} more hidden by filters`)),
      total ? lessons.map((lesson) => row(lesson, place, selection)) : nothing,
      total > lessons.length && limit < MOST && h("button.quiet.more", { onClick: () => go({ query: { n: limit + 4 * PAGE } }, true) }, "Show more"),
    ]);
}

function NewLesson({ query: { title = "", body = "", project = "" } }) {
  useLayoutEffect(() => startEditing(undefined, { title, body, project: project === "global" ? "" : project }), []);
  const onClose = (saved) => route.get().subject === NEW && go({ subject: saved?.id ?? "", query: { title: "", body: "" } }, true);
  return drafts.use()[NEW] && h(Editor, { id: NEW, onClose });
}

function detail({ subject, query }) {
  if (subject === NEW) return h(NewLesson, { query });
  return subject ? h(Lesson, { id: subject }) : empty("Choose a lesson", "See its evidence, its strength over time and its history.");
}

export function Lessons({ place }) {
  const { subject, query } = place;
  const projects = useQuery("projects/listing").data;
  const search = useRef();
  useKeys((event) => {
    if (event.key !== "/") return;
    event.preventDefault();
    search.current.focus();
  });
  const filter = (name, label, value) => ({ "aria-label": label, value, onInput: ({ target }) => go({ query: { [name]: target.value, n: "" } }, name === "q") });
  const isStarted = isUnsaved(drafts.use()[NEW]);
  return h(`div.stack.split-page${subject ? ".has-selection" : ""}`, null,
    header("Lessons", "Everything that agents can be told.", h("a.button.primary", { href: href({ ...place, subject: NEW }) }, isStarted ? "Finish your new lesson" : "Add a lesson")),
    h("div.toolbar", null,
      h("input", { ...filter("q", "Search", query.q ?? ""), ref: search, type: "search", placeholder: "Search lessons  ( / )" }),
      select(filter("status", "Status", query.status ?? "live"), Object.entries(FILTERS).map(([value, [name]]) => [value, name])),
      select(filter("project", "Project filter", query.project ?? ""), [["", "All projects"], ["global", "Global"], ...projectChoices(projects)])),
    h("div.split", null,
      h(List, { place }),
      h("article.card.detail", { key: subject }, h("a.back", { href: href({ ...place, subject: "" }) }, "← All lessons"), detail(place))));
}
