// Small SVG charts. Marks are placed in percent, so a chart fits any width while its text keeps its size.

import { h, number } from "./dom.js";

const DAY_MS = 86_400_000;
const TOP = 8;
const HEIGHT = 140;
const GUTTER = 7; // percent, for the axis labels
const DEVICE_COLORS = 6;
const MARKS = { useful: "▲", not_useful: "▼", learned: "◆", restore: "■", retrieve: "●", inject: "○" };
const WORDS = { not_useful: "not useful", retrieve: "read", inject: "injected", restore: "restored" };

const percent = (share) => `${GUTTER + share * (98 - GUTTER)}%`;
const level = (share) => TOP + HEIGHT * (1 - share);
export function shortDate(day) {
  const year = day.startsWith(new Date().getUTCFullYear()) ? undefined : "numeric";
  return new Date(day).toLocaleDateString("en", { year, month: "short", day: "numeric", timeZone: "UTC" });
}
const compact = (value) => value.toLocaleString("en", { notation: "compact" });

function frame(label, first, last, ticks, marks) {
  const rules = ticks.map(({ share, text, kind = "" }) => [
    h("line", { class: `rule ${kind}`, x1: percent(0), x2: percent(1), y1: level(share), y2: level(share) }),
    h("text", { x: `${GUTTER - 1.5}%`, y: level(share) + 4, "text-anchor": "end" }, text),
  ]);
  const date = (day, share, anchor) => h("text", { x: percent(share), y: level(0) + 18, "text-anchor": anchor }, shortDate(day));
  const axis = [date(first, 0, "start"), date(last, 1, "end")];
  return h("svg", { class: "chart", height: level(0) + 24, role: "img", "aria-label": label }, rules, marks, axis);
}

export const legend = (items) =>
  h("div.legend", null, items.map(([kind, text, mark = "●"]) => h("span", null, h(`i.${kind}`, null, mark), text)));

// `rows` has one object for each day, and `series` maps its keys to their names.
export function bars(label, rows, series) {
  const keys = Object.keys(series);
  const highest = Math.max(2, ...rows.map((row) => keys.reduce((sum, key) => sum + row[key], 0)));
  const step = 10 ** Math.floor(Math.log10(highest / 2));
  const top = 2 * step * Math.ceil(highest / 2 / step);
  const marks = rows.map((row, index) => {
    let stacked = 0;
    return keys.filter((key) => row[key]).map((key) => {
      stacked += row[key];
      const box = { x: percent((index + 0.15) / rows.length), width: `${64 / rows.length}%`, rx: 2 };
      const title = h("title", null, `${shortDate(row.day)}: ${number(row[key])} ${series[key]}`);
      return h("rect", { class: key, ...box, y: level(stacked / top), height: (HEIGHT * row[key]) / top }, title);
    });
  });
  const ticks = [0, 0.5, 1].map((share) => ({ share, text: compact(top * share) }));
  return frame(label, rows[0].day, rows.at(-1).day, ticks, marks);
}

// The sums of `keys` for each day, week or month up to today: of the last `days`, or of all the rows.
export function periods(rows, keys, days) {
  const today = Math.floor(Date.now() / DAY_MS);
  const age = (row) => Math.max(today - Date.parse(row.day) / DAY_MS, 0);
  const span = days ?? Math.max(30, ...rows.map((row) => age(row) + 1));
  const [unit, size] = span <= 92 ? ["day", 1] : span <= 730 ? ["week", 7] : ["month", 30];
  const within = Map.groupBy(rows, (row) => Math.floor(age(row) / size));
  const period = (back) => ({
    day: new Date((today - (back + 1) * size + 1) * DAY_MS).toISOString().slice(0, 10),
    ...Object.fromEntries(keys.map((key) => [key, (within.get(back) ?? []).reduce((sum, row) => sum + row[key], 0)])),
  });
  return { unit, rows: Array.from({ length: Math.ceil(span / size) }, (_, back) => period(back)).toReversed() };
}

export function strengthPlot(curve, events) {
  const [first, last] = [curve.points[0].day, curve.points.at(-1).day];
  // The line starts a little before the first day ends, at the base, so that even one day draws a line.
  const span = (Date.parse(last) - Date.parse(first)) / DAY_MS + 1;
  const across = (day) => ((Date.parse(day) - Date.parse(first)) / DAY_MS + 1) / span;
  const points = [[0, curve.base], ...curve.points.map((point) => [across(point.day), point.strength])];
  const path = points.map(([x, strength]) => `${x * 100},${100 - strength}`).join(" ");
  const box = { x: percent(0), y: TOP, width: `${98 - GUTTER}%`, height: HEIGHT, viewBox: "0 0 100 100" };
  const line = h(
    "svg",
    { ...box, preserveAspectRatio: "none" },
    h("polygon", { class: "area", points: `0,100 ${path} 100,100` }),
    h("polyline", { class: "line", points: path }),
  );

  const devices = [...new Set(events.map((event) => event.device))].sort();
  const color = (device) => `device-${devices.indexOf(device) % DEVICE_COLORS}`;
  const counted = events.filter((event) => event.day <= last).map((event) => ({ ...event, day: event.day < first ? first : event.day }));
  const marks = [...Map.groupBy(counted, (event) => event.day)].map(([day, ofDay]) => {
    const strength = curve.points.find((point) => point.day === day)?.strength ?? curve.base;
    const order = (event) => Object.keys(MARKS).indexOf(event.action);
    return [...Map.groupBy(ofDay.toSorted((a, b) => order(a) - order(b)), (event) => `${event.action} ${event.device}`).values()].map((same, index) => {
      const { action, device } = same[0];
      const y = level(strength / 100) + 4 + index * (strength > 50 ? 12 : -12);
      const title = h("title", null, `${shortDate(day)}: ${WORDS[action] ?? action} ${same.length}× on ${device}`);
      return h("text", { class: `mark ${color(device)}`, x: percent(across(day)), y }, MARKS[action], title);
    });
  });

  const ticks = [0, curve.archive, curve.core, 100].map((value) => ({
    share: value / 100,
    text: String(value),
    kind: value % 100 ? "threshold" : "",
  }));
  const actions = Object.keys(MARKS).filter((action) => counted.some((event) => event.action === action));
  return [
    frame("Strength over time", first, last, ticks, [line, marks]),
    legend([
      ...devices.map((device) => [color(device), device, "▬"]),
      ...actions.map((action) => ["plain", WORDS[action] ?? action, MARKS[action]]),
    ]),
  ];
}
