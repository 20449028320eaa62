// Keeping what is on screen current, without moving it under the person's hands.

import { call, pause, Unreachable } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./preact-hooks.js";

// A first sync is thousands of events; the page catches up a few times a second at most.
const PACE_MS = 300;
const LONGEST_CLICK_MS = 1500;

const loaders = new Set();

// Resolves once everything on screen has been read again.
export const refresh = () => Promise.all([...loaders].map((load) => load()));

// Runs `work` now, or once more after the run that is under way. The promise is of a run that began after the call.
function coalesced(work) {
  let [running, queued] = [Promise.resolve(), null];
  const start = () => {
    queued = null;
    return (running = work());
  };
  return () => (queued ??= running.then(start));
}

export const refreshSoon = coalesced(async () => {
  if (!document.hidden) await Promise.all([refresh(), pause(PACE_MS)]);
});
document.addEventListener("visibilitychange", refreshSoon);

// A row that moved between the press and the release would swallow the click.
let clickEnded = Promise.resolve();
addEventListener("pointerdown", () => {
  const released = new Promise((resolve) => addEventListener("pointerup", () => setTimeout(resolve), { once: true }));
  clickEnded = Promise.race([released, pause(LONGEST_CLICK_MS)]);
}, { capture: true });

// `data` is only ever the answer to these very parameters, so that nothing is shown under another's name.
// `earlier` is the last answer to any, for a list that should not flicker.
export function useQuery(operation, parameters = {}) {
  const key = JSON.stringify([operation, parameters]);
  const [reply, setReply] = useState({});
  useLayoutEffect(() => {
    const load = coalesced(async () => {
      if (!loaders.has(load)) return;
      const next = await call(operation, parameters).then((data) => ({ key, data }), (error) => ({ key, error }));
      await clickEnded;
      if (loaders.has(load)) setReply((last) => (next.error instanceof Unreachable && last.key === key ? { ...last, ...next } : next));
    });
    loaders.add(load);
    load();
    return () => loaders.delete(load);
  }, [key]);
  return reply.key === key ? { ...reply, earlier: reply.data } : { earlier: reply.data };
}

// The items in the order in which they were first shown, with each new one after its predecessor.
// A change of `key` takes the daemon's order again.
export function useSteadyOrder(items, key) {
  const shown = useRef({ order: [] });
  const byId = new Map(items.map((item) => [item.id, item]));
  const order = shown.current.key === key ? shown.current.order.filter((id) => byId.has(id)) : [];
  const known = new Set(order);
  items.forEach(({ id }, index) => {
    if (!known.has(id)) order.splice(index && order.lastIndexOf(items[index - 1].id) + 1, 0, id);
  });
  shown.current = { key, order };
  return order.map((id) => byId.get(id));
}
