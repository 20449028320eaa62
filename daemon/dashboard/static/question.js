// A question about a lesson in review: what it asks, and what each answer does.

import { ago, h, lessonLink, prose, section } from "./dom.js";
import { evidence } from "./lesson.js";

const WITHHELD = { accept: ["Give it to agents", "Now given to agents:"], reject: ["Retire it", "Retired"], onEdit: "Saving a change makes it your own, and agents are then given it." };
const keepBoth = ["Keep both", "Kept both:"];

// For each kind: its name, and for each answer the button's label and the word for having done it.
// `onEdit` warns where saving an edit answers the question too.
export const KINDS = {
  proposal: { name: "proposal", accept: ["Accept", "Accepted"], reject: ["Reject", "Rejected"] },
  duplicate: { name: "duplicate", asks: "It may repeat this lesson", accept: ["Merge them", "Merged"], reject: keepBoth },
  contradiction: { name: "contradiction", asks: "This later lesson may outdate it", accept: ["Supersede it", "Superseded"], reject: keepBoth },
  superseded: { name: "replaced", asks: "This later lesson has superseded it", accept: ["Leave it so", "Left superseded:"], reject: keepBoth },
  instruction_file: { name: "withheld", ...WITHHELD },
  missing_file: { name: "withheld", ...WITHHELD },
  clash: { name: "clash" },
};

// Each is one machine's: [number, its edits].
function versionsOf({ clashes }) {
  const edits = Object.entries(clashes).flatMap(([field, versions]) => versions.map((version) => ({ ...version, field })));
  return [...Map.groupBy(edits, (edit) => edit.version)].sort(([one], [other]) => one - other);
}

// Each is {key, label, done, answer, kind of button}.
export function answersTo(lesson) {
  if (lesson.review === "clash") {
    return versionsOf(lesson).map(([keep, [{ device }]]) => ({ key: `${keep}`, label: `Keep ${device}'s`, done: `Kept ${device}'s version:`, answer: { accept: true, keep } }));
  }
  const { accept, reject } = KINDS[lesson.review];
  const apart = lesson.packages ? `, under ${lesson.packages.join(" and ")}` : "";
  return [
    { key: "a", label: accept[0], done: accept[1], answer: { accept: true }, kind: "primary" },
    { key: "r", label: reject[0] + apart, done: reject[1], answer: { accept: false } },
  ];
}

function clash(lesson) {
  const version = ([number, edits]) =>
    h("blockquote", { key: number },
      h("p.muted", null, `Version ${number} · ${edits[0].device} · `, ago(edits.map(({ at }) => at).sort().at(-1))),
      edits.map(({ field, text }) => h("p.text", null, h("span.muted", null, `${field}: `), prose(text))));
  return section("It was edited differently on more than one machine", h("div.versions", null, versionsOf(lesson).map(version)));
}

export function grounds(lesson) {
  const { review, other, line, missing, held, replaces } = lesson;
  if (review === "clash") return clash(lesson);
  return [
    held && h("p.muted", null, held),
    other && section(KINDS[review].asks, h("blockquote", null, h("p", null, lessonLink(other)), other.body && h("p.text", null, prose(other.body)))),
    line && section("Withheld, since it contradicts this line", h("blockquote", null, h("p.text", null, prose(line.text)), h("span.muted", null, `${line.file}:${line.line}`))),
    missing && section("Withheld, since the checkout no longer has", h("p.text", null, h("code", null, missing))),
    replaces.length > 0 && section("Accepting it supersedes", h("ul.plain", null, replaces.map((old) => h("li", null, lessonLink(old))))),
    evidence(lesson),
  ];
}
