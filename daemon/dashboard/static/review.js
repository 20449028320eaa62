// Everything that waits for a decision, one item at a time, by keyboard.

import { call } from "./api.js";
import { sideBySide } from "./diff.js";
import { act, ago, badge, button, code, confirmed, counted, empty, fill, h, header, latest, lessonLink } from "./dom.js";
import { editor, evidence, heading } from "./lesson.js";

const LISTED = 200;
const PAIRS = {
  duplicate: ["It may repeat this lesson", "Merge them"],
  contradiction: ["This later lesson may outdate it", "Supersede it"],
  superseded: ["This later lesson has superseded it", "Leave it so"],
};

const kbd = (key) => h("kbd", null, key);

// An item's choices are [key, label, work, kind of button].
function lessonItem(lesson) {
  const decide = (accept, message, keep = null) => () =>
    call("review/decide", { lessons: [lesson.id], accept, keep, asked: lesson.review }).then(() => message);
  const item = { id: lesson.id, kind: lesson.review, title: lesson.title, project: lesson.project, lesson };
  if (lesson.review === "clash") {
    const version = ({ text, device, at }, index) =>
      h("blockquote", null, h("p.text", null, text), h("span.muted", null, `Version ${index + 1} · ${device} · `, ago(at)));
    const field = ([name, versions]) =>
      h("section", null, h("h3", null, `The ${name} was edited on more than one machine`), h("div.versions", null, versions.map(version)));
    const count = Math.min(...Object.values(lesson.clashes).map((versions) => versions.length));
    const keep = (_, index) => [`${index + 1}`, `Keep version ${index + 1}`, decide(true, "Settled.", index + 1)];
    return { ...item, details: Object.entries(lesson.clashes).map(field), choices: Array.from({ length: count }, keep) };
  }
  if (lesson.other) {
    const [relation, label] = PAIRS[lesson.review];
    const other = h("blockquote", null, h("p.text", null, lessonLink(lesson.other)), h("p.text.muted", null, lesson.other.body));
    const choices = [["a", label, decide(true, "Done. Restoring the lesson undoes it."), "primary"], ["r", lesson.packages ? `Keep both, under ${lesson.packages.join(" and ")}` : "Keep both", decide(false, "Both kept.")]];
    return { ...item, details: h("section", null, h("h3", null, relation), other), choices };
  }
  const choices = [["a", "Accept", decide(true, "Accepted."), "primary"], ["r", "Reject", decide(false, "Rejected.")]];
  if (lesson.line) {
    const { file, line, text } = lesson.line;
    const quoted = h("blockquote", null, h("p.text", null, text), h("span.muted", null, `${file}:${line}`));
    return { ...item, details: h("section", null, h("h3", null, "Withheld, since it contradicts this line"), quoted), choices };
  }
  if (lesson.missing) {
    return { ...item, details: h("section", null, h("h3", null, "Withheld, since the checkout no longer has"), h("p.text", null, lesson.missing)), choices };
  }
  return { ...item, details: [lesson.held && h("p.muted", null, lesson.held), evidence(lesson)], choices };
}

function patchItem(patch) {
  const title = `Change ${patch.files.join(", ")}`;
  const run = (operation, message) => () => call(`patches/${operation}`, { patch: patch.id }).then(() => message);
  const sure = (question, detail, label, work) => async () => (await confirmed(question, detail, label)) && work();
  const approve = sure("Apply this patch?", `It changes ${patch.files.join(", ")} in your checkout. You can roll it back.`, "Apply", run("approve", "Applied."));
  const rollBack = sure("Roll this patch back?", "Your own edits since then stay.", "Roll back", run("rollback", "Rolled back."));
  const reject = ["r", "Reject", run("reject", "Rejected.")];
  const gate = sure("Run the gate?", "It runs with this patch applied, as you, in a copy of your checkout.", "Run", run("gate", "The gate has run."));
  const choices = { ready: [["a", "Approve", approve, "primary"], reject], gate_failed: [["g", "Run the gate", gate], reject], merged: [["u", "Roll back", rollBack]] };
  return { id: patch.id, kind: patch.state === "ready" ? "patch" : patch.state, title, project: patch.project, patch, choices: choices[patch.state] };
}

function patchView(item, { diff, gate, lessons, drafted_by_model, created_at }, choices) {
  const verdict = item.patch.awaits_gate ? "The gate has not run" : gate.passed ? "The gate passed" : "The gate did not pass";
  return [
    h("h2.text", null, item.title),
    h("p.meta", null, badge(item.patch.state), h("span", null, item.project), h("span.muted", null, ago(created_at))),
    drafted_by_model && h("p.warning", null, "A model drafted this code. Read it before you run the gate or approve it."),
    choices,
    h("section", null, h("h3", null, `From ${counted(lessons.length, "lesson")}`), h("ul.plain", null, lessons.map((each) => h("li", null, lessonLink(each))))),
    h("section", null, h("h3", null, "Change"), sideBySide(diff)),
    h("section", null, h("h3", null, verdict), h("pre", null, gate.command && `$ ${gate.command}\n`, gate.output)),
  ];
}

export function review() {
  let items = [];
  let current = null;
  let position = 0;
  let isBusy = false;
  let isEditing = false;
  const [list, detail, body] = [h("div.card.list"), h("article.card.detail"), h("div.split")];
  const keys = h("p.keys.muted", null, kbd("j"), kbd("k"), " move ", kbd("a"), " accept ", kbd("r"), " reject ", kbd("e"), " edit");
  const element = h("div.stack.split-page.review", null, header("Review", "Proposals, duplicates, clashing edits and patches.", keys), body);

  function select(index) {
    position = Math.max(0, Math.min(index, items.length - 1));
    isEditing = false;
    act(show).then(() => list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }));
  }

  function edit() {
    if (!current?.lesson) return;
    isEditing = true;
    fill(detail, editor(current.lesson, () => (isEditing = false)));
  }

  // One decision at a time, and the next item is on screen before another key counts.
  const decisive = (work) => async () => {
    isBusy = true;
    try {
      return await work();
    } finally {
      await refresh().finally(() => (isBusy = false));
    }
  };

  const showDetail = latest(
    async () => [items[position], items[position].patch && (await call("patches/show", { patch: items[position].id }))],
    ([item, patch]) => {
      current = item;
      const buttons = item.choices.map(([key, label, work, kind]) => button([label, kbd(key)], decisive(work), kind));
      const choices = h("div.actions", null, buttons, item.lesson && h("button", { onclick: edit }, "Edit", kbd("e")));
      if (!isEditing) fill(detail, patch ? patchView(item, patch, choices) : [heading(item.lesson), choices, item.details]);
    },
  );

  async function show() {
    if (!items.length) {
      [current, isEditing] = [null, false];
      const hint = ["Weak evidence, likely duplicates and patches from ", code("reflectd patch propose"), " wait here."];
      fill(body, h("div.card.whole", null, empty("Nothing to review", hint)));
      return;
    }
    const row = (item, index) =>
      h("button.item", { "aria-current": index === position && "true", onclick: () => select(index) },
        h("span.title", null, item.title),
        h("span.meta", null, badge(item.kind), h("span.muted.clip", null, item.project ?? "global")));
    fill(list, items.map(row));
    if (!list.isConnected) fill(body, list, detail);
    await showDetail();
  }

  async function refresh() {
    const [questions, patches] = await Promise.all([call("review/queue", { limit: LISTED }), call("patches/listing")]);
    const inState = (...states) => patches.filter((patch) => states.includes(patch.state)).map(patchItem);
    const shown = items[position]?.id;
    items = [...inState("ready", "gate_failed"), ...questions.map(lessonItem), ...inState("merged").slice(0, 5)];
    const found = items.findIndex((item) => item.id === shown);
    position = found >= 0 ? found : Math.max(0, Math.min(position, items.length - 1));
    await show();
  }

  function key(event) {
    const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
    const choice = current?.choices.find(([key]) => key === event.key);
    if (isBusy || (isEditing && !step) || !(step || choice || event.key === "e")) return;
    event.preventDefault();
    if (step) select(position + step);
    else if (!choice) edit();
    else if (!event.repeat && current.id === items[position]?.id) act(decisive(choice[2]));
  }

  return { element, refresh, key };
}
