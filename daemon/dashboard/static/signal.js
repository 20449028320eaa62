// A value that lives outside the components, and redraws those that read it when it changes.

import { useLayoutEffect, useReducer } from "./preact-hooks.js";

export function signal(value) {
  const readers = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      for (const redraw of readers) redraw();
    },
    use() {
      const [, redraw] = useReducer((count) => count + 1, 0);
      const drawn = value;
      useLayoutEffect(() => {
        readers.add(redraw);
        if (value !== drawn) redraw();
        return () => readers.delete(redraw);
      }, []);
      return value;
    },
  };
}
