// How the memory is doing.

import { call } from "./api.js";
import { bars, everyDay, legend } from "./charts.js";
import { ago, button, card, code, counted, empty, fill, h, header, latest, number } from "./dom.js";

const DAYS = 30;
const TIERS = {
  core: "Proven; they do not decay",
  active: "Given to agents",
  proposed: "Waiting for your review",
  archived: "Faded, but still findable",
};

const share = (value) => (value === null ? "–" : `${Math.round(value * 100)}%`);
const fact = (value, label) => h("div.fact", null, h("b", null, value), h("span.muted", null, label));

function tiers(counts) {
  const tile = ([tier, hint]) =>
    h(`a.card.tile.${tier}`, { href: tier === "proposed" ? "#/review" : `#/lessons/${tier}` },
      h("span.label", null, tier), h("b", null, number(counts[tier])), h("span.muted", null, hint));
  return h("div.tiles", null, Object.entries(TIERS).map(tile));
}

function verdicts(stats) {
  if (!stats.verdicts) {
    return empty("No verdicts yet", "Agents judge the lessons they get once you have run ", code("reflectd setup"), ".");
  }
  const series = { useful: "useful", not_useful: "not useful" };
  return [
    bars("Verdicts per day", everyDay(DAYS, stats.by_day, { useful: 0, not_useful: 0 }), series),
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
    return empty("Nothing spent", "The rules learn for free. ", code("reflectd setup model"), " chooses a model and its daily cap.");
  }
  const today = `${number(spending.days.at(-1).tokens)} of ${number(spending.daily_tokens)} today`;
  return [bars("Tokens per day", spending.days, { tokens: "tokens" }), legend([["tokens", `${counted(total, "token")} · ${today}`]])];
}

function errors(all) {
  const open = all.filter((error) => !error.acked);
  if (!open.length) return empty("No errors", "A job, source, model or peer that fails shows up here.");
  const row = (error) =>
    h("li", null,
      h("div", null,
        h("p.text", null, error.message),
        h("span.muted", null, `${error.source} · `, ago(error.ts), error.count > 1 && ` · ${error.count} times`)),
      button("Acknowledge", () => call("errors/acknowledge", { errors: [error.id] })));
  return [h("ul.rows", null, open.map(row)), open.length > 1 && button("Acknowledge all", () => call("errors/acknowledge"))];
}

export function overview() {
  const element = h("div.stack");
  const load = () =>
    Promise.all([call("status/show"), call("stats/show", { days: DAYS }), call("models/spending", { days: DAYS }), call("errors/listing")]);
  const show = ([status, stats, spending, failures]) =>
    fill(element,
      header("Overview", `What your agents have been taught, and the last ${DAYS} days on all your machines.`),
      tiers(status.lessons),
      h("div.grid", null,
        card("Verdicts", verdicts(stats)),
        card("Use", use(stats)),
        card("Model spend on this machine", spend(spending)),
        card("Errors", errors(failures))));
  return { element, refresh: latest(load, show) };
}
