// One lesson: why it stands where it does, and what can be done about it.

import { button, changeForGood } from "./actions.js";
import { strengthPlot } from "./charts.js";
import { ago, badge, code, counted, h, lessonLink, prose, section, waiting } from "./dom.js";
import { drafts, Editor, startEditing } from "./editor.js";
import { forget, isLive, rate, restore, retire } from "./lesson-actions.js";
import { useQuery } from "./live.js";
import { go, route } from "./route.js";

const AGENTS = { "claude-code": "Claude Code", codex: "Codex", opencode: "OpenCode", copilot: "Copilot CLI", gemini: "Gemini CLI", pi: "Pi", cursor: "Cursor" };
const SYSTEMS = { linux: "Linux", macos: "macOS" };
const METHODS = { person: "Written by a person", rules: "Learned from your words or commands", recurrence: "Learned because it kept coming up" };

export function scopeOf({ only: { machine, os, path } }) {
  const parts = [machine && `on ${machine}`, os && `on ${SYSTEMS[os] ?? os}`, path && `under ${path}`].filter(Boolean);
  return parts.length > 0 && `only ${parts.join(", ")}`;
}

export const statusBadge = ({ status }) => badge(status, status === "rejected" ? "retired" : status);

export function heading(lesson) {
  return [
    h("h2.text", null, prose(lesson.title)),
    h("p.meta", null,
      statusBadge(lesson),
      lesson.shared && badge("shared", "in every project"),
      lesson.local && badge("local", "only on this machine"),
      h("span", null, lesson.project ?? "global"),
      scopeOf(lesson) && h("span", null, scopeOf(lesson)),
      lesson.tags.map((tag) => h("span.muted", null, `#${tag}`)),
      h("code.id", { title: lesson.id }, lesson.id.slice(0, 8))),
    lesson.body && h("p.text.body", null, prose(lesson.body)),
  ];
}

export function evidence(lesson) {
  const { method, confidence, sources } = lesson.provenance;
  function quote(source) {
    const here = lesson.transcripts?.[source.id];
    const host = source.host ?? here?.host;
    const origin = [AGENTS[host] ?? host, `${source.type} ${source.id}`, source.at.slice(0, 10), lesson.devices?.[source.device]];
    return h("blockquote", { key: source.id },
      source.quote && h("p.text", null, prose(source.quote)),
      h("p.muted", null, origin.filter(Boolean).join(" · ")),
      here && h("p.muted", null, "Resume it: ", code(here.resume)));
  }
  const sure = confidence !== null && `, with confidence ${confidence}`;
  const seen = lesson.conversations > 0 && ` Seen in ${counted(lesson.conversations, "conversation")}.`;
  return section("Evidence", h("p.muted", null, METHODS[method] ?? `Learned by ${method}`, sure, ". Added ", ago(lesson.created_at), ".", seen), sources.map(quote));
}

function actions(lesson) {
  const pin = () => changeForGood("shared/mark", { lesson: lesson.id, change: lesson.pinned ? "unpin" : "pin" }, "Use the lesson's Pin or Unpin button.");
  const erase = async () => (await forget([lesson.id])) && route.get().subject === lesson.id && go({ subject: "" }, true);
  const bringBack = lesson.status === "proposed" ? "Accept" : "Restore";
  return h("div.actions", null,
    h("button", { onClick: () => startEditing(lesson) }, "Edit"),
    button("▲ Useful", () => rate(lesson, true)),
    button("▼ Not useful", () => rate(lesson, false)),
    (isLive(lesson) || lesson.status === "archived") && button(lesson.pinned ? "Unpin" : "Pin", pin),
    !isLive(lesson) && button(bringBack, () => restore([lesson.id], [lesson]), "primary"),
    (isLive(lesson) || ["proposed", "archived"].includes(lesson.status)) && button("Retire", () => retire([lesson.id])),
    button("Forget", erase, "quiet.danger"));
}

function triggers(all) {
  const record = ({ stopped, heeded, overridden }) => stopped > 0 && ` Stopped ${counted(stopped, "time")}: ${heeded} heeded, ${overridden} run anyway.`;
  const item = (each) =>
    h("li", null, h("p.meta", null, code(each.command), each.armed ? badge("active", "stops it") : badge("idle", "does not stop it")),
      h("span.muted", null, prose(each.reason.replace(/^./, (first) => first.toUpperCase())), ".", record(each)));
  return all.length > 0 && section("Commands", h("ul.plain", null, all.map(item)));
}

function history(entries) {
  function item({ action, device, at, values, names }) {
    const isPointer = (field) => field !== "project" && field in names;
    const shown = (field, value) => (isPointer(field) ? lessonLink({ id: value, title: names[field] }) : prose(String(names[field] ?? value) || "none"));
    const change = ([field, value]) => h("p.text", null, h("span.muted", null, `${field.replace("_", " ")}: `), shown(field, value));
    const isWorthShowing = ([field, value]) => !field.endsWith("_at") && (value !== "" || action !== "created");
    return h("li", null, h("span.muted", null, `${action} on ${device} `, ago(at)), Object.entries(values).filter(isWorthShowing).map(change));
  }
  return section("History", h("ol.timeline", null, entries.toReversed().map(item)));
}

function related(lessons) {
  const item = (other) => h("li", { key: other.id }, lessonLink(other), h("span.muted", null, ` through ${other.through.join(", ")}`));
  return lessons.length > 0 && section("Related", h("ul.plain", null, lessons.map(item)));
}

// Drawn with the id as its key, so that nothing of one lesson is left on screen under another's name.
export function Lesson({ id }) {
  const shown = useQuery("lessons/show", { lesson: id, history: true });
  const curve = useQuery("browse/curve", { lesson: id }).data;
  const [lesson, allDrafts] = [shown.data, drafts.use()];
  const follow = (saved) => saved && saved.id !== id && route.get().subject === id && go({ subject: saved.id }, true);
  if (allDrafts[lesson?.id ?? id]) return h(Editor, { id: lesson?.id ?? id, lesson, onClose: follow });
  if (!lesson) return waiting(shown, "This lesson cannot be shown");
  return [
    heading(lesson),
    lesson.successor && h("p.successor", null, lesson.merged_into ? "Merged into " : "Superseded by ", lessonLink(lesson.successor)),
    lesson.held && h("p.muted", null, lesson.held),
    Object.keys(lesson.clashes).length > 0 && h("p", null, h("a", { href: `#/review/${lesson.id}` }, "It was edited differently on two machines. Choose a version.")),
    actions(lesson),
    triggers(lesson.triggers),
    evidence(lesson),
    section(`Strength ${lesson.strength}`, curve && strengthPlot(curve, lesson.events), h("p.muted", null, prose(lesson.explanation.join(" ")))),
    related(lesson.related),
    history(lesson.history),
  ];
}
