// Reads {name: [change in hex]} from stdin, and prints each document as JavaScript's Automerge merges it.
const Automerge = require("@automerge/automerge");
const { readFileSync } = require("node:fs");

function plain(value) {
  if (value instanceof Uint8Array) return { hex: Buffer.from(value).toString("hex") };
  return Automerge.isImmutableString(value) ? value.toString() : value;
}

function merge(changes) {
  const [document] = Automerge.applyChanges(Automerge.init(), changes.map((hex) => Buffer.from(hex, "hex")));
  const values = {};
  const conflicts = {};
  for (const [key, value] of Object.entries(document)) {
    values[key] = plain(value);
    const rivals = Automerge.getConflicts(document, key);
    if (rivals) conflicts[key] = Object.values(rivals).map(plain);
  }
  return { values, conflicts, missing: Automerge.getMissingDeps(document, []) };
}

const documents = Object.entries(JSON.parse(readFileSync(0, "utf8")));
console.log(JSON.stringify(Object.fromEntries(documents.map(([name, changes]) => [name, merge(changes)]))));
