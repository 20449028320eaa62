// Ticking many rows of a list.

import { h } from "./dom.js";
import { useRef, useState } from "./preact-hooks.js";

// `ids` are those that can be ticked now, in order: one that has left the list is no longer ticked.
// A change of `key` clears the ticks.
export function useSelection(ids, key) {
  const [state, setState] = useState({});
  const anchor = useRef();
  const ticked = new Set(state.key === key ? state.ticked : []);
  const chosen = ids.filter((id) => ticked.has(id));
  const set = (next) => setState({ key, ticked: next });

  function toggle(id, isRange) {
    const ends = [ids.indexOf(id), ids.indexOf(isRange && ids.includes(anchor.current) ? anchor.current : id)];
    const range = ids.slice(Math.min(...ends), Math.max(...ends) + 1);
    anchor.current = id;
    set(ticked.has(id) ? chosen.filter((each) => !range.includes(each)) : [...chosen, ...range]);
  }

  const box = (label, checked, onClick, more) => h("label.tick", null, h("input", { type: "checkbox", "aria-label": label, checked, onClick, ...more }));
  const isAll = chosen.length === ids.length;
  return {
    chosen,
    toggle,
    clear: () => set([]),
    box: ({ id, title }) => box(`Select ${title}`, ticked.has(id), (event) => toggle(id, event.shiftKey)),
    all: ids.length > 0 && box("Select all", isAll, () => set(isAll ? [] : ids), { indeterminate: chosen.length > 0 && !isAll }),
  };
}
