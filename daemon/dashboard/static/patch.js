// A patch in review: what it would change, in which checkout, and what its gate said.

import { act, Button, change, changeForGood, confirmed, delay, offerUndo } from "./actions.js";
import { call } from "./api.js";
import { sideBySide } from "./diff.js";
import { ago, badge, code, counted, h, kbd, lessonLink, section, useKeys, waiting, warning } from "./dom.js";
import { useQuery } from "./live.js";

export const isOpen = (patch) => Boolean(patch.outdated) || ["ready", "gate_failed"].includes(patch.state);
export const titleOf = (patch) => `Change ${patch.files.join(", ")}`;

export function stateBadge(patch) {
  if (patch.gate_running) return badge("running", "gate running");
  if (patch.outdated) return badge("outdated");
  if (patch.awaits_gate) return badge("patch", "gate not run");
  return badge(patch.state, { ready: "ready", gate_failed: "gate failed", merged: "applied", rolled_back: "rolled back" }[patch.state]);
}

// Each is {key, label, work, kind of button}. `onDone` is called once the patch has left the queue.
function choicesFor(patch, onDone) {
  const run = (operation) => call(`patches/${operation}`, { patch: patch.id });
  const where = `${patch.files.join(", ")} in ${patch.checkout}`;
  const sure = (title, detail, label, kind) => confirmed({ title, names: patch.lessons.map(({ title }) => title), detail, label, kind });

  async function approve() {
    if (!(await sure(`Change ${where}?`, "You can roll it back.", "Apply", "primary"))) return;
    await change("patches/approve", { patch: patch.id });
    offerUndo(`Applied to ${where}.`, () => run("rollback").then(() => `Rolled back ${where}.`));
    onDone();
  }
  async function rollBack() {
    if (!(await sure(`Roll back the change to ${where}?`, "Your own edits since then stay.", "Roll back"))) return null;
    await changeForGood("patches/rollback", { patch: patch.id }, "`reflectd patch propose` drafts that change again.");
    onDone();
    return `Rolled back ${where}.`;
  }
  async function gate() {
    if (!(await sure(`Run the gate for ${where}?`, "It runs with this patch applied, as you, in a copy of that checkout.", "Run", "primary"))) return null;
    return (await run("gate")).gate.passed ? `The gate passed for ${where}.` : `The gate did not pass for ${where}.`;
  }
  function reject() {
    delay(patch.id, `Rejecting the change to ${where}…`, "patches/reject", { patch: patch.id }, () => `Rejected the change to ${where}.`);
    onDone();
  }

  const rejection = { key: "r", label: "Reject", work: reject };
  if (patch.gate_running) return [];
  if (patch.outdated) return [rejection];
  if (patch.state === "ready") return [{ key: "a", label: "Approve", work: approve, kind: "primary" }, rejection];
  if (patch.state === "gate_failed") return [{ key: "g", label: "Run the gate", work: gate }, rejection];
  return patch.state === "merged" ? [{ key: "u", label: "Roll back", work: rollBack }] : [];
}

function verdict({ gate, gate_running, awaits_gate }) {
  if (gate_running) return "The gate is running…";
  if (awaits_gate) return "The gate has not run";
  return gate.passed ? "The gate passed" : "The gate did not pass";
}

export function Patch({ id, onDone }) {
  const shown = useQuery("patches/show", { patch: id });
  const patch = shown.data;
  const choices = patch ? choicesFor(patch, onDone) : [];
  useKeys((event) => {
    const choice = choices.find(({ key }) => key === event.key);
    if (choice && !event.repeat) act(choice.work);
  });
  if (!patch) return waiting(shown, "This patch cannot be shown");
  const { gate, gate_running } = patch;
  return [
    h("h2.text", null, titleOf(patch)),
    h("p.meta", null, stateBadge(patch), h("span", null, patch.project), h("span.muted", null, ago(patch.created_at))),
    h("p.text", null, "In ", code(patch.checkout)),
    patch.outdated && warning(patch.outdated),
    patch.drafted_by_model && warning("A model drafted this code. Read it before you run the gate or approve it."),
    h("div.actions", null, choices.map(({ key, label, work, kind }) => h(Button, { key, work, kind }, label, kbd(key)))),
    section(verdict(patch), gate_running && h("progress.wide", { "aria-label": "The gate is running" }),
      (gate.command || gate.output) && h("pre", null, gate.command && `$ ${gate.command}\n`, !gate_running && gate.output)),
    section(`From ${counted(patch.lessons.length, "lesson")}`, h("ul.plain", null, patch.lessons.map((each) => h("li", null, lessonLink(each))))),
    section("Change", sideBySide(patch.diff)),
  ];
}
