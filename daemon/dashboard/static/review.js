// Everything that waits for a decision, best evidence first, by keyboard or many at once.

import { act, Button, button, confirmed, decide, delayedKeys, named, undoLast, undoSteps } from "./actions.js";
import { badge, counted, empty, h, header, kbd, number, prose, quoted, useKeys, waiting } from "./dom.js";
import { drafts, Editor, isUnsaved, startEditing } from "./editor.js";
import { heading } from "./lesson.js";
import { refresh, useQuery, useSteadyOrder } from "./live.js";
import { isOpen, Patch, stateBadge, titleOf } from "./patch.js";
import { useLayoutEffect, useRef, useState } from "./preact-hooks.js";
import { answersTo, grounds, KINDS } from "./question.js";
import { go, href, route, useScrollMemory } from "./route.js";
import { useSelection } from "./selection.js";

const LISTED = 500;
const MOVES = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 };

const open = (item) => go({ subject: item?.id ?? "" }, true);
const revisions = (questions) => Object.fromEntries(questions.map(({ id, revision }) => [id, revision]));

function row(item, place, selection) {
  const isCurrent = item.id === place.subject;
  const facts = item.review
    ? [item.project ?? "global", item.conversations > 1 && counted(item.conversations, "conversation")]
    : [item.checkout];
  return h("div.row", { key: item.id },
    item.review && item.review !== "clash" ? selection.box(item) : h("span.tick"),
    h("a.item", { href: href({ ...place, subject: item.id }), "aria-current": isCurrent ? "true" : null },
      h("span.title", null, item.review ? prose(item.title) : titleOf(item)),
      h("span.meta", null,
        item.review ? badge(item.review, KINDS[item.review].name) : stateBadge(item),
        isUnsaved(drafts.get()[item.id]) && badge("unsaved"),
        h("span.muted.clip", null, facts.filter(Boolean).join(" · ")))));
}

function Question({ lesson, answer }) {
  const isEditing = lesson.id in drafts.use();
  const answers = answersTo(lesson);
  const give = (choice) => answer([lesson], choice.answer, choice.done);
  useKeys((event) => {
    const choice = answers.find(({ key }) => key === event.key);
    if (isEditing || event.repeat || !(choice || event.key === "e")) return;
    event.preventDefault();
    if (choice) act(() => give(choice));
    else startEditing(lesson);
  });
  const follow = (saved) => saved && route.get().page === "review" && route.get().subject === lesson.id && open(saved);
  if (isEditing) return h(Editor, { id: lesson.id, lesson, caution: KINDS[lesson.review].onEdit, onClose: follow });
  return [
    heading(lesson),
    h("div.actions", null,
      answers.map((choice) => h(Button, { key: choice.key, work: () => give(choice), kind: choice.kind }, choice.label, kbd(choice.key))),
      h("button", { onClick: () => startEditing(lesson) }, "Edit", kbd("e"))),
    grounds(lesson),
  ];
}

function bulkActions(chosen, answer, clear) {
  const answering = (place, verb) => async () => {
    const replaced = ({ replaces }) => (place === 0 ? replaces.map(({ title }) => `, which supersedes ${quoted(title)}`).join("") : "");
    const names = chosen.map((lesson) => `${answersTo(lesson)[place].label}: ${lesson.title}${replaced(lesson)}`);
    const isSure = await confirmed({ title: `${verb} ${counted(chosen.length, "question")}?`, names, detail: "You can undo this.", label: verb, kind: "primary" });
    if (!isSure) return;
    // To reject a merge is to keep the lesson, so "Rejected" is not true of every kind.
    const [done, ...others] = new Set(chosen.map((lesson) => answersTo(lesson)[place].done));
    await answer(chosen, { accept: place === 0 }, others.length ? "Answered the questions about" : done);
    clear();
  };
  return h("div.actions", null, button("Accept", answering(0, "Accept")), button("Reject", answering(1, "Reject")));
}

function settled(id, next) {
  const unsaved = isUnsaved(drafts.get()[id]) && h("p", null, h("a", { href: `#/lessons/${id}` }, "Your unsaved edit is with the lesson"));
  return empty("This is no longer waiting", "An answer or an edit has settled it.", unsaved, next && h("button", { onClick: () => open(next) }, "Next", kbd("j")));
}

export function Review({ place }) {
  const [queue, patches] = [useQuery("review/queue", { limit: LISTED }), useQuery("patches/listing")];
  const [answered, setAnswered] = useState([]); // left out until the daemon's own list has caught up
  const isBusy = useRef(false);
  const position = useRef(0);
  const leaving = [...answered, ...delayedKeys.use()];
  const lastStep = undoSteps.use().at(-1);
  drafts.use();

  const isLoaded = Boolean(queue.data && patches.data);
  const showsApplied = place.query.show === "applied";
  const applied = isLoaded ? patches.data.filter(({ state }) => ["merged", "rolled_back"].includes(state)) : [];
  const due = isLoaded ? [...patches.data.filter(isOpen), ...queue.data].filter(({ id }) => !leaving.includes(id)) : [];
  const items = useSteadyOrder(showsApplied ? applied : due, showsApplied);
  const selection = useSelection(items.filter(({ review }) => review && review !== "clash").map(({ id }) => id), showsApplied);
  const list = useScrollMemory(`review ${showsApplied}`, items.length > 0);
  const index = items.findIndex(({ id }) => id === place.subject);
  const current = items[index];
  if (current) position.current = index;

  // The address names the item, so that one which arrives or leaves never puts another under the next key.
  useLayoutEffect(() => {
    if (!place.subject && items.length) open(items[0]);
  });
  useLayoutEffect(() => list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }), [place.subject]);

  function moveOn(ids) {
    const { page, subject } = route.get();
    const isLeft = ({ id }) => !ids.includes(id);
    if (page === "review" && ids.includes(subject)) open(items.slice(position.current).find(isLeft) ?? items.findLast(isLeft));
  }

  // One at a time: a key counts only once the question that it answers is on screen.
  async function answer(questions, choice, done) {
    if (isBusy.current) return;
    isBusy.current = true;
    function comeBack() {
      if (route.get().page === "review") go({ subject: questions[0].id, query: { show: "" } }, true);
    }
    const outcome = await decide("review/answer", { seen: revisions(questions), ...choice }, (lessons) => `${done} ${named(lessons)}.`, comeBack)
      .finally(() => (isBusy.current = false));
    const ids = outcome.lessons.map(({ id }) => id);
    setAnswered((earlier) => [...earlier, ...ids]);
    moveOn(ids);
    refresh().then(() => setAnswered((earlier) => earlier.filter((id) => !ids.includes(id))));
  }

  const beside = (step) => items[Math.max(0, Math.min(position.current + (current ? step : Math.min(step, 0)), items.length - 1))];
  useKeys((event) => {
    if (event.key === "x" && current) selection.toggle(current.id);
    if (!Object.hasOwn(MOVES, event.key) || !items.length) return;
    event.preventDefault();
    open(beside(MOVES[event.key]));
  });

  // A patch whose probe fails leaves the queue, and the person needs to read why.
  const leftPatch = !current && applied.find(({ id }) => id === place.subject);

  function detail() {
    if (leftPatch) return h(Patch, { id: leftPatch.id, onDone: () => {} });
    if (!current) return place.subject && settled(place.subject, beside(1));
    return current.review ? h(Question, { lesson: current, answer }) : h(Patch, { id: current.id, onDone: () => moveOn([current.id]) });
  }

  function body() {
    if (!isLoaded) return h("div.card.whole", null, waiting(queue.error ? queue : patches));
    const nothing = showsApplied
      ? empty("No patch has been applied", "`reflectd patch propose` turns lessons into a change to AGENTS.md.")
      : empty("Nothing to review", "Weak evidence, likely duplicates and patches from `reflectd patch propose` wait here.");
    if (!items.length && !leftPatch) return h("div.card.whole", null, isUnsaved(drafts.get()[place.subject]) ? settled(place.subject) : nothing);
    const chosen = items.filter(({ id }) => selection.chosen.includes(id));
    const total = `${queue.data.length === LISTED && !showsApplied ? "The first " : ""}${number(items.length)} ${showsApplied ? "applied or rolled back" : "waiting"}`;
    return [
      h("div.card.list", { ref: list },
        h("div.bar", null, selection.all, h("span.total.muted", null, chosen.length ? `${number(chosen.length)} selected` : total), chosen.length > 0 && bulkActions(chosen, answer, selection.clear)),
        items.map((item) => row(item, place, selection))),
      h("article.card.detail", { key: place.subject }, detail()),
    ];
  }

  const tab = (show, label) => h("a", { href: href({ page: "review", query: { show } }), "aria-current": showsApplied === Boolean(show) ? "true" : null }, label);
  return h("div.stack.split-page.review", null,
    header("Review", "What waits for your decision, best evidence first.",
      h("p.keys.muted", null, kbd("j"), kbd("k"), " move ", kbd("x"), " select"),
      h("div.actions", null,
        (applied.length > 0 || showsApplied) && h("div.tabs", null, tab("", "Waiting"), tab("applied", `Past patches (${applied.length})`)),
        h(Button, { work: undoLast, disabled: !lastStep, title: lastStep?.what }, "Undo last", kbd("z")))),
    h("div.split", null, body()));
}
