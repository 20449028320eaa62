// Talking to the daemon.

import { signal } from "./signal.js";

const authorization = { Authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };
const RETRY_MS = 1000;
const SILENCE_MS = 40_000; // the daemon says something every 25 s

export const TROUBLES = {
  down: "The daemon is not answering at this link: it has stopped or restarted. Run `reflectd ui` for a new link.",
  expired: "This link has expired, though a daemon is running. Run `reflectd ui` for a new one.",
};

// "connecting", "online", or one of the troubles.
export const link = signal("connecting");

export class Unreachable extends Error {}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function unreachable(response) {
  link.set(response?.status === 401 ? "expired" : "down");
  return new Unreachable(TROUBLES[link.get()]);
}

// With `keepalive`, the request outlives the page.
export async function call(operation, parameters = {}, keepalive = false) {
  const request = { method: "POST", headers: authorization, body: JSON.stringify(parameters), keepalive };
  const response = await fetch(`/api/${operation}`, request).catch(() => null);
  const text = response?.ok && (await response.text().catch(() => ""));
  if (!text) throw unreachable(response);
  const reply = JSON.parse(text.trimEnd().split("\n").at(-1));
  if (reply.retry) return pause(RETRY_MS).then(() => call(operation, parameters, keepalive));
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

// EventSource cannot send the token, so this reads the stream itself.
export async function follow(onChange) {
  for (;;) {
    const response = await fetch("/events", { headers: authorization }).catch(() => null);
    if (response?.ok) await listen(response.body.pipeThrough(new TextDecoderStream()).getReader(), onChange);
    unreachable(response);
    await pause(RETRY_MS);
  }
}

async function listen(reader, onChange) {
  for (;;) {
    const silence = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    clearTimeout(silence);
    if (done) return;
    const wasOnline = link.get() === "online";
    if (!wasOnline) link.set("online");
    if (!wasOnline || /^[^:\n]/m.test(value)) onChange();
  }
}
