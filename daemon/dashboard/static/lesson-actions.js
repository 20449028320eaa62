// What can be done to one lesson or to many. Each is given the lessons that were on screen when it was asked for.

import { changeForGood, confirmed, decide, delay, named, refuse, toast } from "./actions.js";
import { call } from "./api.js";
import { counted, h, projectChoices, quoted, select } from "./dom.js";
import { setDraft } from "./editor.js";

export const isLive = (lesson) => ["active", "core"].includes(lesson.status);

export const retire = (ids) => decide("bulk/retire", { lessons: ids }, (lessons) => `Retired ${named(lessons)}.`);

function restored(lessons) {
  const [back, stuck] = [lessons.filter(isLive), lessons.filter((lesson) => !isLive(lesson))];
  const why = "today's not-useful verdicts count after a restore. Restore it tomorrow (UTC), or pin it.";
  return [back.length && `Restored ${named(back)}.`, stuck.length && `Still archived: ${named(stuck)}, since ${why}`].filter(Boolean).join(" ");
}

const RENEWED = "The strength that a restore gives cannot be taken back, but a lesson can be retired.";

// `known` are those of the lessons that the page has read. An archived one comes back by its strength alone.
export async function restore(ids, known) {
  const lessons = ids.filter((id) => !known.some((lesson) => lesson.id === id && isLive(lesson)));
  if (known.filter(({ status }) => status === "archived").length < lessons.length) {
    const afterUndo = (undone) => undone.some(isLive) && `Undone, except for ${named(undone.filter(isLive))}. ${RENEWED}`;
    return decide("bulk/restore", { lessons }, restored, afterUndo);
  }
  const outcome = await changeForGood("bulk/restore", { lessons }, RENEWED);
  if (outcome.lessons.length) toast(restored(outcome.lessons));
  refuse(outcome);
  return outcome;
}

export async function move(ids, titles) {
  const projects = await call("projects/listing");
  const choices = [["", "Global: every project"], ...projectChoices(projects)];
  const answer = await confirmed({
    title: `Move ${counted(ids.length, "lesson")}?`,
    names: [...titles, ...(ids.length > titles.length ? [`and ${ids.length - titles.length} more`] : [])],
    fields: h("label", null, "To", select({ name: "project" }, choices)),
    detail: projects.some((project) => project.local) && [
      "A lesson that leaves a local project goes to your other machines, and undoing does not erase it there.",
      "One that enters a local project is moved on this machine only: the others keep it as it is.",
    ],
    label: "Move",
    kind: "primary",
  });
  if (!answer) return null;
  const target = projects.find(({ id }) => id === answer.project)?.name ?? "global";
  return decide("bulk/move", { lessons: ids, project: answer.project || null }, (lessons) => `Moved ${named(lessons)} to ${target}.`);
}

// True once they are erased.
export async function forget(ids) {
  const doomed = await call("data/doomed", { lessons: ids });
  const merged = doomed.length > ids.length && "That includes the lessons that were merged with it.";
  const isSure = await confirmed({
    title: `Forget ${named(doomed)} for good?`,
    names: doomed.length > 1 ? doomed.map(({ title }) => title) : [],
    detail: [merged, "The text and the evidence are erased from every machine. This cannot be undone; retiring can."],
    label: "Forget",
  });
  if (!isSure) return false;
  const result = await changeForGood("data/forget", { lessons: doomed.map(({ id }) => id) }, "Forgetting is permanent.");
  for (const { id } of doomed) setDraft(id, null);
  toast(`Forgot ${counted(result.forgotten.length, "lesson")}.`);
  if (!result.scrubbed) toast("The text is still in a file that is in use or cannot be written. The daemon keeps trying to erase it.", "danger");
  for (const copy of result.damaged_copies) toast(`The damaged database ${copy} may still hold the text. Delete it.`, "danger");
  return true;
}

export function rate({ id, title }, useful) {
  const describe = ({ recorded }) => (recorded ? "Verdict recorded." : "That verdict was already counted today.");
  delay(`rate ${id}`, `Rating ${quoted(title)} as ${useful ? "useful" : "not useful"}…`, "lessons/rate", { lesson: id, useful }, describe);
}
