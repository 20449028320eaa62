// Writing and editing a lesson. A draft stays, through other pages and a reload, until it is saved or discarded.

import { act, Button, changeForGood, confirmed } from "./actions.js";
import { h, projectChoices, prose, quoted, select } from "./dom.js";
import { refresh, useQuery } from "./live.js";
import { useLayoutEffect, useRef, useState } from "./preact-hooks.js";
import { signal } from "./signal.js";

export const NEW = "new";
const BLANK = { id: NEW, title: "", body: "", tags: [], project_id: null, stops: [], only: {} };

const items = (text, separator) => text.split(separator).map((item) => item.trim()).filter(Boolean);

// Each field of the form: its label, and the key in a lesson's JSON that holds it.
const FIELDS = {
  title: ["Title", "title"],
  body: ["Why, or how", "body"],
  tags: ["Tags", "tags"],
  project: ["Project", "project_id"],
  stops: ["Commands to stop", "stops"],
  machine: ["Only on machine", "only"],
  os: ["Only on system", "only"],
  path: ["Only under path", "only"],
};

const valuesOf = ({ title, body, tags, project_id, stops, only }) => ({
  title,
  body,
  tags: tags.join(", "),
  project: project_id ?? "",
  stops: stops.join("\n"),
  machine: only.machine ?? "",
  os: only.os ?? "",
  path: only.path ?? "",
});

// By lesson: {base, values, isPristine}, where `base` is the lesson as it was when the editing began.
export const drafts = signal(JSON.parse(sessionStorage.drafts ?? "{}"));

export function setDraft(id, draft) {
  const { [id]: _, ...others } = drafts.get();
  drafts.set(draft ? { ...others, [id]: draft } : others);
  sessionStorage.drafts = JSON.stringify(drafts.get());
}

function changedFields(draft) {
  const before = draft ? valuesOf(draft.base) : {};
  return Object.keys(before).filter((name) => draft.values[name] !== before[name]);
}

// What a link filled in is not the person's work, and gives way to the next link's.
export const isUnsaved = (draft) => changedFields(draft).length > 0 && !draft.isPristine;

export function startEditing(lesson = BLANK, values = {}) {
  if (isUnsaved(drafts.get()[lesson.id])) return;
  const base = Object.fromEntries(Object.keys(BLANK).map((key) => [key, lesson[key]]));
  setDraft(lesson.id, { base, values: { ...valuesOf(base), ...values }, isPristine: true });
}

addEventListener("beforeunload", (event) => Object.values(drafts.get()).some(isUnsaved) && event.preventDefault());

// Only the fields that the person changed are sent, so that another's edit of the rest survives.
function save({ base, values }, changed) {
  const given = (name, value = values[name]) => (changed.includes(name) ? value : undefined);
  const scope = changed.filter((name) => FIELDS[name][1] === "only");
  const parameters = {
    title: given("title"),
    body: given("body"),
    tags: given("tags", items(values.tags, ",").map((tag) => tag.replace(/^#/, ""))),
    stops: given("stops", items(values.stops, "\n")),
    project: given("project", values.project || undefined),
    only: scope.length ? Object.fromEntries(scope.map((name) => [name, values[name].trim()])) : undefined,
  };
  if (base.id === NEW) return changeForGood("lessons/add", { ...parameters, everywhere: !values.project }, "A new lesson can be retired or forgotten.");
  const seen = Object.fromEntries(changed.map((name) => [FIELDS[name][1], base[FIELDS[name][1]]]));
  const edit = { ...parameters, lesson: base.id, everywhere: given("project", !values.project), seen };
  return changeForGood("lessons/edit", edit, "To take an edit back, edit again: the lesson's history has what it said.");
}

// Fields that the person has not changed follow the lesson. For the others they choose.
function rebased(draft, lesson, keepsOwn) {
  const own = changedFields(draft).filter(keepsOwn).map((name) => [name, draft.values[name]]);
  const base = Object.fromEntries(Object.keys(BLANK).map((key) => [key, lesson[key]]));
  return { base, values: { ...valuesOf(base), ...Object.fromEntries(own) } };
}

function savedMessage(saved) {
  if (saved.is_new === false) return `That lesson was there already, and is ${saved.status}.`;
  return saved.copy_of ? `Saved as a new lesson, which is ${saved.local ? "kept on this machine" : "shared with your machines"}.` : "Saved.";
}

// `lesson` is the present one, where that is known. `onClose` gets the lesson that was saved, if any.
export function Editor({ id, lesson, caution, onClose }) {
  const draft = drafts.use()[id];
  const projects = useQuery("projects/listing").data;
  const [error, setError] = useState("");
  const [isSaving, setSaving] = useState(false);
  const form = useRef();
  useLayoutEffect(() => form.current?.elements.title.focus({ preventScroll: true }), []);

  const [changed, before, theirs] = [changedFields(draft), draft && valuesOf(draft.base), lesson && valuesOf(lesson)];
  const overtaken = theirs && draft && !isSaving ? Object.keys(FIELDS).filter((name) => theirs[name] !== before[name]) : [];
  const clashing = overtaken.filter((name) => changed.includes(name) && theirs[name] !== draft.values[name]);
  useLayoutEffect(() => {
    if (overtaken.length && !clashing.length) setDraft(id, rebased(draft, lesson, () => true));
  });
  if (!draft) return null;

  async function onSubmit(event) {
    event.preventDefault();
    if (isSaving || clashing.length) return;
    setSaving(true);
    await act(async () => {
      const saved = await save(draft, changed).catch((error) => setError(error.message));
      if (!saved) return null;
      await refresh();
      setDraft(id, null);
      onClose?.(saved);
      return savedMessage(saved);
    });
    setSaving(false);
  }

  async function cancel() {
    const title = `Discard your changes to ${draft.base.title ? quoted(draft.base.title) : "the new lesson"}?`;
    if (isUnsaved(draft) && !(await confirmed({ title, label: "Discard" }))) return;
    setDraft(id, null);
    onClose?.();
  }

  function onKeyDown(event) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // or it would close the dialog that it opens
    cancel();
  }

  const bound = (name) => ({
    name,
    value: draft.values[name],
    readOnly: isSaving,
    onInput: ({ target }) => setDraft(id, { base: draft.base, values: { ...drafts.get()[id].values, [name]: target.value } }),
  });
  const field = (name, control, hint) => h("label", null, FIELDS[name][0], control, hint && h("small.muted", { "aria-hidden": true }, hint));
  const owners = [["", "Global: every project"], ...(projects ? projectChoices(projects) : [[draft.values.project, "…"]])];
  const shown = (name) => (name === "project" ? (lesson.project ?? "global") : theirs[name] || "(empty)");
  const settle = (keepsOwn) => () => (setError(""), setDraft(id, rebased(draft, lesson, keepsOwn)));
  const isLeaving = changed.includes("project") && lesson?.local && !projects?.find((each) => each.id === draft.values.project)?.local;

  return h("form.editor", { ref: form, onSubmit, onKeyDown },
    h("h2", null, id === NEW ? "New lesson" : `Edit lesson ${id.slice(0, 8)}`),
    field("title", h("input", { ...bound("title"), required: true, autocomplete: "off" })),
    field("body", h("textarea", { ...bound("body"), rows: 5 })),
    h("div.fields", null, field("project", select(bound("project"), owners)), field("tags", h("input", bound("tags")), "Separated by commas")),
    field("stops", h("textarea", { ...bound("stops"), rows: 2, spellcheck: false }), "One a line, such as npm install. An agent is stopped once before it."),
    h("div.fields", null,
      field("machine", h("input", { ...bound("machine"), placeholder: "any" })),
      field("os", select(bound("os"), [["", "any"], ["linux", "Linux"], ["macos", "macOS"]])),
      field("path", h("input", { ...bound("path"), placeholder: "anywhere" }))),
    caution && h("p.warning", null, caution),
    isLeaving && h("p.warning", null, "This lesson is kept on this machine. Moving it there sends its text to your other machines."),
    clashing.length > 0 && h("div.warning.stack", { role: "alert" },
      h("strong", null, "This lesson was changed while you were editing it. It now has:"),
      clashing.map((name) => h("p.text", null, `${FIELDS[name][0]}: `, prose(shown(name)))),
      h("div.actions", null,
        h("button", { type: "button", onClick: settle(() => true) }, "Keep mine"),
        h("button", { type: "button", onClick: settle((name) => !clashing.includes(name)) }, "Use theirs"))),
    error && !clashing.length && h("p.warning.danger.text", { role: "alert" }, prose(error)),
    h("div.actions", null,
      h("button.primary", { disabled: clashing.length > 0, "aria-busy": isSaving }, "Save"),
      h(Button, { work: cancel }, "Cancel")));
}
