// The repositories that lessons belong to, and which of them stay on this machine.

import { badge, card, code, counted, empty, h, header, prose, waiting } from "./dom.js";
import { useQuery } from "./live.js";
import { href } from "./route.js";

function row({ id, name, local, lessons, remote, directories }) {
  return h("li", { key: id },
    h("div", null,
      h("p.meta.name", null, h("strong.text", null, name), local ? badge("local", "only on this machine") : badge("active", "syncs"), h("code.id", null, id)),
      remote && h("p.muted.text", null, remote),
      directories.map((directory) => h("p.text", null, code(directory)))),
    h("div.links", null,
      h("a", { href: href({ page: "lessons", query: { project: id } }) }, counted(lessons, "lesson")),
      h("a", { href: href({ page: "impact", query: { project: id } }) }, "Impact")));
}

export function Projects() {
  const projects = useQuery("projects/listing");
  const [local, synced] = [true, false].map((isLocal) => projects.data?.filter((project) => project.local === isLocal).sort((one, other) => other.lessons - one.lessons));
  const list = (some) => some.length > 0 && h("ul.rows", null, some.map(row));
  const hint = (text) => h("p.muted", null, prose(text));
  return h("div.stack", null,
    header("Projects", "One for each repository. A global lesson belongs to none."),
    !projects.data ? waiting(projects) : !projects.data.length ? card("", empty("No projects yet", "They appear when `reflectd run` has read your agents' history.")) : [
      card("Local", list(local), hint(local.length
        ? "Nothing written in these goes to another machine. Lessons that were shared before stay shared. `reflectd projects sync NAME` shares one again."
        : "None. `reflectd projects local NAME` keeps what is written in a project on this machine.")),
      synced.length > 0 && card("Shared with your paired machines", list(synced)),
    ]);
}
