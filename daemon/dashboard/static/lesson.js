// One lesson: why it stands where it does, and what can be done about it.

import { call } from "./api.js";
import { strengthPlot } from "./charts.js";
import { act, ago, badge, button, confirmed, counted, empty, fill, h, latest, lessonLink } from "./dom.js";

const section = (title, ...body) => h("section", null, h("h3", null, title), body);

export function heading(lesson) {
  const tags = lesson.tags.map((tag) => h("span.muted", null, `#${tag}`));
  return [
    h("h2.text", null, lesson.title),
    h("p.meta", null, badge(lesson.status), lesson.shared && badge("shared"), h("span", null, lesson.project ?? "global"), tags),
    lesson.body && h("p.text.body", null, lesson.body),
  ];
}

export function evidence(lesson) {
  const { method, confidence, sources } = lesson.provenance;
  const origin = method === "person" ? "Written by a person " : `Learned by ${method} `;
  const quote = (source) =>
    h("blockquote", null,
      source.quote && h("p.text", null, source.quote),
      h("span.muted", null, [`${source.type} ${source.id}`, source.at.slice(0, 10), lesson.devices?.[source.device]].filter(Boolean).join(" · ")));
  const sure = confidence !== null && `, with confidence ${confidence}`;
  return section("Evidence", h("p.muted", null, origin, ago(lesson.created_at), sure, "."), sources.map(quote));
}

// Only the fields that the person changed are sent, so that a peer's edit of the other survives.
export function editor(lesson, close) {
  const title = h("input", { value: lesson.title, required: true, name: "title" });
  const body = h("textarea", { rows: 7, name: "body" }, lesson.body);
  const changed = (field) => (field.value === lesson[field.name] ? null : field.value);
  const onsubmit = (event) => {
    event.preventDefault();
    act(async () => {
      await call("lessons/edit", { lesson: lesson.id, title: changed(title), body: changed(body) });
      close();
      return "Saved.";
    });
  };
  const cancel = () => act(close);
  queueMicrotask(() => title.focus());
  return h("form.editor", { onsubmit, onkeydown: (event) => event.key === "Escape" && cancel() },
    h("label", null, "Title", title),
    h("label", null, "Why, or how", body),
    h("div.actions", null, h("button.primary", null, "Save"), h("button", { type: "button", onclick: cancel }, "Cancel")));
}

async function forget(lesson) {
  const lessons = (await call("data/doomed", { lessons: [lesson.id] })).map(({ id }) => id);
  const detail = `This erases ${counted(lessons.length, "lesson")} and the evidence from every machine. It cannot be undone.`;
  if (!(await confirmed("Forget for good?", detail, "Forget"))) return null;
  await call("data/forget", { lessons });
  location.hash = "#/lessons";
  return "Forgotten.";
}

function actions(lesson, edit) {
  const id = { lesson: lesson.id };
  const isLive = ["active", "core"].includes(lesson.status);
  const rate = (useful) => async () =>
    (await call("lessons/rate", { ...id, useful })).recorded ? "Verdict recorded." : "That verdict was already counted today.";
  const pin = () => call("shared/mark", { ...id, change: lesson.pinned ? "unpin" : "pin" });
  return h("div.actions", null,
    h("button", { onclick: edit }, "Edit"),
    button("▲ Useful", rate(true)),
    button("▼ Not useful", rate(false)),
    isLive
      ? button(lesson.pinned ? "Unpin" : "Pin", pin)
      : button(lesson.status === "proposed" ? "Accept" : "Restore", () => call("lessons/restore", id), "primary"),
    button("Forget", () => forget(lesson), "quiet.danger"));
}

function history(entries) {
  const change = ([field, value]) => h("p.text", null, h("span.muted", null, `${field.replace("_", " ")}: `), String(value) || "none");
  const isWorthShowing = (entry) => ([field, value]) => !field.endsWith("_at") && (value !== "" || entry.action === "edited");
  const item = (entry) =>
    h("li", null,
      h("span.muted", null, `${entry.action} on ${entry.device} `, ago(entry.at)),
      Object.entries(entry.values).filter(isWorthShowing(entry)).map(change));
  return section("History", h("ol.timeline", null, entries.toReversed().map(item)));
}

function related(lessons) {
  const item = (other) => h("li", null, lessonLink(other), h("span.muted", null, ` through ${other.through.join(", ")}`));
  return lessons.length > 0 && section("Related", h("ul.plain", null, lessons.map(item)));
}

export function lessonPane() {
  const element = h("article.card.detail");
  let id = null;
  let isEditing = false;

  async function load() {
    if (!id) return empty("Choose a lesson", "See its evidence, its strength over time and its history.");
    try {
      const [lesson, curve] = await Promise.all([call("lessons/show", { lesson: id, history: true }), call("browse/curve", { lesson: id })]);
      const edit = () => {
        isEditing = true;
        fill(element, editor(lesson, () => (isEditing = false)));
      };
      return [
        heading(lesson),
        actions(lesson, edit),
        section(`Strength ${lesson.strength}`, strengthPlot(curve, lesson.events), h("p.muted", null, lesson.explanation.join(" "))),
        evidence(lesson),
        related(lesson.related),
        history(lesson.history),
      ];
    } catch (error) {
      return empty("This lesson cannot be shown", error.message);
    }
  }

  const show = (content) => isEditing || fill(element, h("a.back", { href: "#/lessons" }, "← All lessons"), content);
  return {
    element,
    open(lesson) {
      [id, isEditing] = [lesson, false];
      element.scrollTop = 0;
    },
    refresh: latest(load, show),
  };
}
