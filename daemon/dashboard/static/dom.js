// The parts that pages are made of. Strings only ever become text nodes, so a lesson cannot carry markup.

import { h as element } from "./preact.js";
import { useLayoutEffect, useRef } from "./preact-hooks.js";

// h("p.muted", {title: "…"}, "text", child), or h(Component, props)
export function h(kind, props, ...children) {
  if (typeof kind !== "string") return element(kind, props, ...children);
  const [tag, ...classes] = kind.split(".");
  return element(tag, { class: classes.join(" ").trim() || null, ...props }, ...children);
}

export const code = (text) => h("code", null, text);

// With its `code spans` drawn as code.
export function prose(text) {
  const parts = text.split(/(?<!`)(`{1,3})(?!`)([^]{1,2000}?)(?<!`)\1(?!`)/);
  return parts.map((part, index) => [part, null, code(part)][index % 3]);
}

export const header = (title, subtitle, ...extras) =>
  h("header.page", null, h("div", null, h("h1", null, title), h("p.muted", null, subtitle)), ...extras);
export const card = (title, ...body) => h("section.card", null, title && h("h2", null, title), ...body);
export const section = (title, ...body) => h("section", null, h("h3", null, title), ...body);
export const empty = (title, hint, ...more) => h("div.empty", null, h("strong", null, title), h("p", null, prose(hint)), ...more);
export const warning = (text) => h("p.warning.text", { role: "note" }, prose(text));
export const badge = (word, text = word.replace("_", " ")) => h(`span.badge.${word}`, null, text);
export const kbd = (key) => h("kbd", { "aria-hidden": true }, key);
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const lessonLink = ({ id, title }) => h("a.text", { href: `#/lessons/${id}` }, prose(title));
export const quoted = (text) => `“${text}”`;

// In place of what a query has not given.
export const waiting = ({ error }, title = "This cannot be shown") =>
  error ? empty(title, error.message) : h("p.loading.muted", null, "Loading…");

export function ago(moment) {
  const seconds = (Date.now() - Date.parse(moment)) / 1000;
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? [];
  return h("time", { title: new Date(moment).toLocaleString() }, unit ? `${Math.round(seconds / size)} ${unit} ago` : "just now");
}

export const select = (props, choices) =>
  h("select", props, choices.map(([value, name]) => h("option", { key: value, value }, name)));

// Namesakes are told apart by their remote or directory.
export function projectChoices(projects = []) {
  const hasNamesake = (project) => projects.some((other) => other !== project && other.name === project.name);
  const origin = (project) => (hasNamesake(project) ? ` (${project.remote ?? project.directories[0] ?? project.id})` : "");
  return projects.map((project) => [project.id, `${project.name}${origin(project)}${project.local ? " · local" : ""}`]);
}

// `handle` gets the keys that are pressed outside a field or a dialog. It is always the one that was last drawn.
export function useKeys(handle) {
  const latest = useRef();
  latest.current = handle;
  useLayoutEffect(() => {
    const listener = (event) => {
      const isTyping = event.target.closest("input:not([type=checkbox]), textarea, select") || document.querySelector("dialog");
      if (!(isTyping || event.metaKey || event.ctrlKey || event.altKey)) latest.current(event);
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}
