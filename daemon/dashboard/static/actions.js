// Doing what the person asks: confirming it, saying how it went, and taking it back.

import { call } from "./api.js";
import { counted, h, kbd, prose, quoted, useKeys } from "./dom.js";
import { refresh } from "./live.js";
import { useLayoutEffect, useRef, useState } from "./preact-hooks.js";
import { signal } from "./signal.js";

const TOAST_MS = 8000;
const DELAY_MS = 5000;
const MAX_TOASTS = 3;

const toasts = signal([]);
const question = signal(null);
export const undoSteps = signal([]); // each {what, undo}, the latest last

const without = (list, item) => list.set(list.get().filter((each) => each !== item));

export function toast(message, kind = "", step = null) {
  const note = { message, kind, step };
  toasts.set([...toasts.get().filter((each) => each.message !== message), note].slice(-MAX_TOASTS));
  setTimeout(() => without(toasts, note), TOAST_MS);
}

// Runs something that the person asked for, shows the sentence that it gives or its error, and has the page catch up.
export async function act(work) {
  try {
    const message = await work();
    if (typeof message === "string") toast(message);
  } catch (error) {
    toast(error.message, "danger");
  }
  await refresh();
}

// Not `disabled` while it works, which would take the keyboard's focus from it.
export function Button({ work, kind = "", children, ...props }) {
  const [isBusy, setBusy] = useState(false);
  async function onClick(event) {
    // The second click of a double click would land on whatever has taken this one's place.
    if (isBusy || event.detail > 1) return;
    setBusy(true);
    await act(work);
    setBusy(false);
  }
  return h(`button.${kind}`, { type: "button", onClick, "aria-busy": isBusy, ...props }, children);
}

export const button = (label, work, kind = "") => h(Button, { work, kind }, label);

// ---- Undoing

export function offerUndo(what, undo) {
  const step = { what, undo };
  undoSteps.set([...undoSteps.get(), step]);
  toast(what, "", step);
  return step;
}

const dropToast = (step) => toasts.set(toasts.get().filter((note) => note.step !== step));

function retract(step) {
  without(undoSteps, step);
  dropToast(step);
}

async function undo(step) {
  if (!undoSteps.get().includes(step)) return null;
  retract(step);
  return step.undo();
}

// "Undo last" must never reach past the person's latest act, unasked, to an earlier one. So it does nothing while a
// change is under way, and one that cannot be undone leaves a step that only says so.
let changesUnderWay = 0;

export function change(operation, parameters) {
  changesUnderWay++;
  return call(operation, parameters).finally(() => changesUnderWay--);
}

const finalStep = (why) => ({ what: why, undo: () => `Nothing was undone. ${why}` });

export async function changeForGood(operation, parameters, why) {
  const result = await change(operation, parameters);
  undoSteps.set([...undoSteps.get(), finalStep(why)]);
  return result;
}

export const undoLast = () => (changesUnderWay ? "Nothing was undone. Your latest change is still on its way." : undo(undoSteps.get().at(-1)));

export const named = (lessons) => (lessons.length === 1 ? quoted(lessons[0].title) : counted(lessons.length, "lesson"));

export function refuse({ refusals }) {
  if (refusals.length) toast(refusals[0] + (refusals.length > 1 ? ` ${refusals.length - 1} more were left as they are.` : ""), "danger");
}

// For an operation that gives a decision. `describe` words what was really done, from the lessons as they now are.
// `afterUndo` gets them as they are then, and may give a truer sentence than "Undone".
export async function decide(operation, parameters, describe, afterUndo = () => {}) {
  const outcome = await change(operation, parameters);
  if (outcome.lessons.length) {
    offerUndo(describe(outcome.lessons), async () => {
      const undone = await call("review/undo", { decision: outcome.decision });
      refuse(undone);
      await refresh();
      return undone.lessons.length > 0 && (afterUndo(undone.lessons) || `Undone: ${named(undone.lessons)}.`);
    });
  }
  refuse(outcome);
  return outcome;
}

const delayed = new Map();
export const delayedKeys = signal([]); // until the page shows the outcome
addEventListener("pagehide", () => delayed.forEach(({ send }) => send()));

// For what cannot be undone once the daemon has it. A later request with the same key takes this one's place.
export function delay(key, what, operation, parameters, describe) {
  delayed.get(key)?.cancel();
  function stopWaiting() {
    clearTimeout(timer);
    delayed.delete(key);
  }
  function cancel() {
    stopWaiting();
    retract(step);
    without(delayedKeys, key);
  }
  async function send() {
    stopWaiting();
    dropToast(step);
    undoSteps.set(undoSteps.get().map((each) => (each === step ? finalStep("It is too late: that has been sent.") : each)));
    await act(async () => describe(await call(operation, parameters, true)));
    without(delayedKeys, key);
  }
  const timer = setTimeout(send, DELAY_MS);
  const step = offerUndo(what, () => (cancel(), "Undone. Nothing was recorded."));
  delayed.set(key, { cancel, send });
  delayedKeys.set([...delayedKeys.get(), key]);
}

// ---- Confirming

// `names` are the things that it is about. With `fields`, it gives their values in place of true.
export function confirmed({ title, detail, names = [], fields, label, kind = "danger" }) {
  // A question that was slow to arrive must not take the place of one that is being answered.
  if (question.get()) return Promise.resolve(false);
  return new Promise((resolve) => question.set({ title, detail, names, fields, label, kind, resolve }));
}

function Dialog({ title, detail, names, fields, label, kind, resolve }) {
  const dialog = useRef();
  useLayoutEffect(() => dialog.current.showModal(), []);
  function onClose() {
    const isYes = dialog.current.returnValue === "yes";
    resolve(isYes && (!fields || Object.fromEntries(new FormData(dialog.current.firstChild))));
    question.set(null);
  }
  const choice = (text, value, kind, autofocus) => h(`button.${kind}`, { type: "button", autofocus, onClick: () => dialog.current.close(value) }, text);
  return h("dialog", { ref: dialog, onClose, "aria-labelledby": "question" },
    h("form", { onSubmit: (event) => event.preventDefault() },
      h("h2.text", { id: "question" }, prose(title)),
      names.length > 0 && h("ul.names", null, names.map((name) => h("li.text", null, prose(name)))),
      fields,
      [detail].flat().filter(Boolean).map((text) => h("p.muted.text", null, prose(text))),
      h("div.actions", null, choice("Cancel", "", "", !fields), choice(label, "yes", kind))));
}

export function Notices() {
  const [notes, asked] = [toasts.use(), question.use()];
  useKeys((event) => event.key === "z" && !event.repeat && act(undoLast));
  const note = ({ message, kind, step }) =>
    h(`div.toast.${kind}`, { key: message }, h("span.text", null, prose(message)), step && button(["Undo", kbd("z")], () => undo(step)));
  return [h("div", { id: "toasts", role: "status" }, notes.map(note)), asked && h(Dialog, asked)];
}
