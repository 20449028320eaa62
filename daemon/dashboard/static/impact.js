// What the lessons have been seen to do: the mistakes that were repeated, stopped, and made again.

import { bars, legend, periods, shortDate } from "./charts.js";
import { card, code, counted, empty, h, header, lessonLink, number, projectChoices, prose, select, waiting } from "./dom.js";
import { useQuery } from "./live.js";
import { useState } from "./preact-hooks.js";
import { go, href } from "./route.js";

const LISTED = 6;
const SPANS = [["", "All time"], ["7", "Last 7 days"], ["30", "Last 30 days"], ["90", "Last 90 days"]];
const SERIES = { repeated: "mistakes repeated", stopped: "commands stopped" };

const sum = (values) => values.reduce((total, value) => total + value, 0);

export const tile = (kind, label, value, hint, target) =>
  h(`${target ? "a" : "div"}.card.tile.${kind}`, { href: target }, h("span.label", null, label), h("b", null, number(value)), h("span.muted", null, hint));

function Rows({ title, rows, whenEmpty }) {
  const [showsAll, setShowsAll] = useState(false);
  return card(title,
    rows.length ? h("ul.rows", null, showsAll ? rows : rows.slice(0, LISTED)) : h("p.muted", null, prose(whenEmpty)),
    rows.length > LISTED && h("button.quiet.link", { onClick: () => setShowsAll(!showsAll) }, showsAll ? "Show fewer" : `Show all ${number(rows.length)}`));
}

const lessonRow = (lesson, facts) => h("li", { key: lesson.id }, h("div", null, h("p", null, lessonLink(lesson)), h("span.muted", null, facts)));

function repeatRow(repeat) {
  const { what, conversations, project, first_day, last_day, example } = repeat;
  const days = [...new Set([first_day, last_day])].map(shortDate).join(" to ");
  const facts = [counted(conversations, "conversation"), project ?? "global", days].join(" · ");
  if (repeat.proposal) {
    return h("li", { key: repeat.proposal }, h("div", null, h("p", null, lessonLink({ id: repeat.proposal, title: what })), h("span.muted", null, facts)),
      h("a.button", { href: `#/review/${repeat.proposal}` }, "Review"));
  }
  if (!example) return lessonRow({ id: repeat.lesson ?? repeat.retired, title: what }, repeat.lesson ? facts : `${facts} · retired or archived`);
  const query = { title: what, body: `\`${example.command}\` fails with: ${example.error}`, project: repeat.project_id };
  return h("li", { key: JSON.stringify([repeat.project_id, example]) },
    h("details", null,
      h("summary", null, h("span.text", null, prose(what)), h("br"), h("span.muted", null, facts)),
      h("pre", null, `$ ${example.command}\n${example.error}`)),
    h("a.button", { href: href({ page: "lessons", subject: "new", query }) }, "Add a lesson"));
}

function report(impact, status, days) {
  const { repeats, lessons } = impact;
  const recurring = lessons.filter((each) => each.recurred).sort((one, other) => other.recurred - one.recurred);
  const { rows, unit } = periods(impact.by_day, Object.keys(SERIES), days);
  return [
    h("div.tiles", null,
      tile("proposed", "Repeated", sum(repeats.map((each) => each.conversations - 1)), `times, over ${counted(repeats.length, "different mistake")}`),
      tile("active", "Stopped", impact.stopped, `${number(impact.heeded)} heeded, ${number(impact.overridden)} run anyway`),
      tile("recurring", "Made again", sum(recurring.map((each) => each.recurred)), "although the agent had the lesson"),
      tile("core", "To review", status.review, `beside ${counted(status.lessons.active + status.lessons.core, "live lesson")}`, "#/review")),
    card(`Repeated mistakes and stops, by ${unit}`,
      impact.by_day.length
        ? [bars(`Repeated mistakes and stops by ${unit}`, rows, SERIES), legend(Object.entries(SERIES))]
        : h("p.muted", null, "No mistake was repeated in this time, and no command was stopped.")),
    h("div.grid", null,
      h(Rows, {
        title: "Still recurs, despite a lesson",
        rows: recurring.map((each) => lessonRow(each, `made again in ${counted(each.recurred, "conversation")} · given to ${number(each.delivered)}`)),
        whenEmpty: "No mistake was made again by an agent that had its lesson.",
      }),
      h(Rows, {
        title: "Stopped before it ran",
        rows: lessons.filter((each) => each.stopped).map((each) => lessonRow(each, `stopped ${counted(each.stopped, "time")} · ${number(each.heeded)} heeded`)),
        whenEmpty: "Nothing yet. After `reflectd setup`, an agent is stopped once before a command that a lesson speaks against.",
      }),
      h(Rows, {
        title: "Repeated, with no live lesson",
        rows: repeats.filter((each) => !each.lesson).map(repeatRow),
        whenEmpty: "Every repeated mistake has a lesson.",
      }),
      h(Rows, {
        title: "Repeated, and now a lesson",
        rows: repeats.filter((each) => each.lesson).map(repeatRow),
        whenEmpty: "A failure in two conversations, or a request in three, becomes a lesson.",
      })),
  ];
}

function firstSteps() {
  const step = (command, text) => h("li", null, code(command), ` ${text}`);
  return card("",
    empty("No lessons yet", "Write down something that you keep telling your agents, and every one of them will be told.",
      h("a.button.primary", { href: "#/lessons/new" }, "Add your first lesson"),
      h("ul.plain.muted", null, step("reflectd run", "learns from your agents' history."), step("reflectd setup", "connects your agents."))));
}

export function Impact({ place: { query }, status }) {
  const days = Math.floor(query.days) > 0 ? Math.floor(query.days) : null;
  const impact = useQuery("impact/show", { days, project: query.project || null });
  const projects = useQuery("projects/listing").data;
  const filter = (name, label) => ({ "aria-label": label, value: query[name] ?? "", onInput: ({ target }) => go({ query: { [name]: target.value } }) });
  const isEmpty = status && !sum(Object.values(status.lessons)) && !impact.data?.repeats.length;
  return h("div.stack", null,
    header("Impact", "Only what was observed. Stops, and mistakes made again, are this machine's.",
      !isEmpty && h("div.toolbar", null, select(filter("days", "Period"), SPANS), select(filter("project", "Project filter"), [["", "All projects"], ...projectChoices(projects)]))),
    !(impact.data && status) ? waiting(impact) : isEmpty ? firstSteps() : report(impact.data, status, days));
}
