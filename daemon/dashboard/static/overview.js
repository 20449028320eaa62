// How the memory is doing: its errors, its tiers, and how lessons are used.

import { button, changeForGood } from "./actions.js";
import { bars, legend, periods } from "./charts.js";
import { ago, badge, card, counted, empty, h, header, number, prose, waiting } from "./dom.js";
import { tile } from "./impact.js";
import { useQuery } from "./live.js";

const DAYS = 30;
const TIERS = {
  core: "Proven; they do not decay",
  active: "Given to agents",
  proposed: "Not given to agents yet",
  archived: "Faded, but still findable",
};

const share = (value) => (value === null ? "–" : `${Math.round(value * 100)}%`);
const fact = (value, label) => h("div.fact", null, h("b", null, value), h("span.muted", null, label));

function tiers(counts) {
  const target = (tier) => `#/lessons?status=${tier}`;
  return h("div.tiles", null, Object.entries(TIERS).map(([tier, hint]) => tile(tier, tier, counts[tier], hint, target(tier))));
}

function verdicts(stats) {
  if (!stats.verdicts) {
    return empty("No verdicts yet", "Agents judge the lessons they get once you have run `reflectd setup`.");
  }
  const series = { useful: "useful", not_useful: "not useful" };
  return [
    bars("Verdicts per day", periods(stats.by_day, Object.keys(series), DAYS).rows, series),
    legend(Object.entries(series).map(([key, name]) => [key, `${number(stats[key])} ${name}`])),
  ];
}

function use(stats) {
  return h("div.facts", null,
    fact(number(stats.injections), "lessons injected"),
    fact(share(stats.injection_coverage), "of those judged"),
    fact(number(stats.retrievals), "lessons read"),
    fact(share(stats.coverage), "of those judged (coverage)"),
    fact(number(stats.reoccurrences), "came up again"),
    fact(number(stats.tokens_injected), "tokens injected here"));
}

function spend(spending) {
  const total = spending.days.reduce((sum, day) => sum + day.tokens, 0);
  if (!total) {
    return empty("Nothing spent", "The rules learn for free. `reflectd setup model` chooses a model and its daily cap.");
  }
  const today = `${number(spending.days.at(-1).tokens)} of ${number(spending.daily_tokens)} today`;
  return [bars("Tokens per day", spending.days, { tokens: "tokens" }), legend([["tokens", `${counted(total, "token")} · ${today}`]])];
}

// Oldest first, so that a new one moves no button.
function errors(all) {
  const open = all.filter((error) => !error.acked).toReversed();
  if (!open.length) return h("p.muted", null, "No errors. A job, source, model or peer that fails shows up here.");
  const acknowledging = (some) => () => changeForGood("errors/acknowledge", { errors: some.map(({ id }) => id) }, "An error stays acknowledged.");
  const row = (error) =>
    h("li", { key: `${error.id} ${all.filter(({ id }) => id === error.id).indexOf(error)}` },
      h("div", null,
        h("p.text", null, badge(error.severity, error.severity === "warn" ? "warning" : error.severity), " ", prose(error.message)),
        h("span.muted", null, `${error.source} · `, ago(error.ts), error.count > 1 && ` · ${error.count} times`)),
      button("Acknowledge", acknowledging([error])));
  return [h("ul.rows", null, open.map(row)), open.length > 1 && button(`Acknowledge these ${open.length}`, acknowledging(open))];
}

export function Overview({ status }) {
  const [stats, spending] = [useQuery("stats/show", { days: DAYS }), useQuery("models/spending", { days: DAYS })];
  const failures = useQuery("errors/listing");
  const drawn = (query, draw) => (query.data ? draw(query.data) : waiting(query));
  return h("div.stack", null,
    header("Health", `Errors on this machine, and how lessons were used in the last ${DAYS} days on all of them.`),
    status && tiers(status.lessons),
    card("Errors", drawn(failures, errors)),
    h("div.grid", null,
      card("Verdicts", drawn(stats, verdicts)),
      card("Use", drawn(stats, use)),
      card("Model spend on this machine", drawn(spending, spend))));
}
