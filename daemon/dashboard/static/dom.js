// Building the page. Strings only ever become text nodes, so a lesson cannot carry markup.

const TOAST_MS = 5000;

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

// h("p.muted", {title: "…"}, "text", child)
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function toast(message, kind = "") {
  const note = h(`div.toast.${kind}`, null, message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

// Runs something that the person asked for, says how it went, and has the page catch up.
export async function act(work) {
  try {
    const message = await work();
    if (typeof message === "string") toast(message);
  } catch (error) {
    toast(error.message, "danger");
  }
  dispatchEvent(new Event("changed"));
}

export function button(label, work, kind = "") {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    await act(work);
    currentTarget.disabled = false;
  };
  return h(`button.${kind}`, { type: "button", onclick }, label);
}

export function confirmed(question, detail, label) {
  const choice = (text, value, kind) => h(`button.${kind}`, { onclick: () => dialog.close(value) }, text);
  const choices = h("div.actions", null, choice("Cancel", "", ""), choice(label, "yes", "danger"));
  const dialog = h("dialog", null, h("h2", null, question), h("p", null, detail), choices);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

// A handler for results that arrive out of order: only the latest request is shown.
export function latest(load, show) {
  let serial = 0;
  return async () => {
    const own = ++serial;
    const result = await load();
    if (own === serial) show(result);
  };
}

export const header = (title, subtitle, ...extras) =>
  h("header.page", null, h("div", null, h("h1", null, title), h("p.muted", null, subtitle)), extras);
export const card = (title, ...body) => h("section.card", null, title && h("h2", null, title), body);
export const empty = (title, ...hint) => h("div.empty", null, h("strong", null, title), h("p", null, hint));
export const code = (text) => h("code", null, text);
export const badge = (word) => h(`span.badge.${word}`, null, word.replace("_", " "));
export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const lessonLink = (lesson) => h("a", { href: `#/lessons/${lesson.id}` }, lesson.title);

export function ago(moment) {
  const seconds = (Date.now() - Date.parse(moment)) / 1000;
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? [];
  return h("time", { title: new Date(moment).toLocaleString() }, unit ? `${Math.round(seconds / size)} ${unit} ago` : "just now");
}
