// Where the person is. It is all in the address, so that Reload and Back return there: #/page/subject?name=value

import { useLayoutEffect, useRef } from "./preact-hooks.js";
import { signal } from "./signal.js";

function parsed(hash) {
  const [path, query] = hash.slice(2).split("?");
  const [page, subject = ""] = path.split("/");
  return { page: page || "impact", subject, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = signal(parsed(location.hash));
addEventListener("hashchange", () => route.set(parsed(location.hash)));

export function href({ page, subject, query = {} }) {
  const given = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${page}${subject ? `/${subject}` : ""}${given && `?${given}`}`;
}

// Changes the subject, or parts of the query. With `replace`, Back does not stop there.
export function go({ query, ...rest }, replace = false) {
  const hash = href({ ...route.get(), ...rest, query: { ...route.get().query, ...query } });
  route.set(parsed(hash));
  history[replace ? "replaceState" : "pushState"](null, "", hash);
}

// A ref for a list, which is scrolled to where the person left the one of that name. On a phone the window scrolls.
export function useScrollMemory(name, isShown) {
  const list = useRef();
  useLayoutEffect(() => {
    if (!isShown) return;
    const [element, key] = [list.current, `scroll ${name}`];
    [element.scrollTop, document.documentElement.scrollTop] = JSON.parse(sessionStorage[key] ?? "[0, 0]");
    const save = () => element.offsetParent && (sessionStorage[key] = JSON.stringify([element.scrollTop, scrollY]));
    addEventListener("scroll", save, { capture: true });
    return () => removeEventListener("scroll", save, { capture: true });
  }, [name, isShown]);
  return list;
}
