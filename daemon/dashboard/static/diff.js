// A unified diff, side by side.

import { h } from "./dom.js";

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

// The counts in its header tell where a hunk ends: a line's own text may look like a header.
function readHunk(header, lines) {
  let [, left, leftCount = 1, right, rightCount = 1] = header.match(HUNK).map((group) => group && Number(group));
  const rows = [];
  let unpaired = 0;
  while ((leftCount > 0 || rightCount > 0) && lines.length) {
    const line = lines.pop();
    const [sign, text] = [line[0], line.slice(1)];
    if (sign === "\\") continue;
    const before = sign !== "+" && (leftCount--, { number: left++, text, kind: sign === "-" ? "removed" : "" });
    const after = sign !== "-" && (rightCount--, { number: right++, text, kind: sign === "+" ? "added" : "" });
    if (sign === "+" && unpaired) rows[rows.length - unpaired--].after = after;
    else rows.push({ before, after });
    if (sign !== "+") unpaired = sign === "-" ? unpaired + 1 : 0;
  }
  return rows;
}

function cells(side) {
  const kind = side ? side.kind : "absent";
  return [h(`td.number.${kind}`, null, side?.number), h(`td.${kind}`, null, side?.text)];
}

export function sideBySide(diff) {
  const lines = diff.split("\n").reverse();
  const rows = [];
  const band = (kind, text) => h(`tr.${kind}`, null, h("th", { colspan: 4 }, text));
  while (lines.length) {
    const line = lines.pop();
    if (line.startsWith("+++ ")) rows.push(band("file", line.slice(4).replace(/^b\//, "")));
    else if (HUNK.test(line)) {
      rows.push(band("hunk", line), readHunk(line, lines).map(({ before, after }) => h("tr", null, cells(before), cells(after))));
    }
  }
  return h("table.diff", null, h("colgroup", null, [h("col.number"), h("col"), h("col.number"), h("col")]), h("tbody", null, rows));
}
