// Talking to the daemon.

const authorization = { Authorization: `Bearer ${new URLSearchParams(location.search).get("token")}` };
const RETRY_MS = 1000;
const GONE = "The daemon is not answering. Run `reflectd ui` for a new link.";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export async function call(operation, parameters = {}) {
  const request = { method: "POST", headers: authorization, body: JSON.stringify(parameters) };
  const response = await fetch(`/api/${operation}`, request).catch(() => null);
  if (!response?.ok) throw new Error(GONE);
  const reply = JSON.parse((await response.text()).trimEnd().split("\n").at(-1));
  if (reply.retry) return pause(RETRY_MS).then(() => call(operation, parameters));
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

// EventSource cannot send the token, so this reads the stream itself.
export async function follow(onChange, onLink) {
  for (;;) {
    const response = await fetch("/events", { headers: authorization }).catch(() => null);
    if (response?.ok) {
      onLink(true);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk; !(chunk = await reader.read().catch(() => ({ done: true }))).done; ) {
        if (/^[^:\n]/m.test(chunk.value)) onChange();
      }
    }
    onLink(false);
    await pause(RETRY_MS);
  }
}
