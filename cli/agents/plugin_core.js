// reflectd's plugin. `reflectd setup` writes this file, so edits to it do not last.
//
// It sends the daemon the same events as the hooks of other agents. It fails open: nothing here throws into the
// agent but the daemon's reason to stop a command, and no hook waits for the daemon beyond the time limit.

import { execFile, spawn } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { connect } from "node:net";

const HOST = "__REFLECTD_HOST__";
const SOCKET = "__REFLECTD_SOCKET__";
const COMMAND = "__REFLECTD_COMMAND__";
const REMOTE = "__REFLECTD_REMOTE__"; // from `setup --remote`: the port's url, and the file with its tokens

const ROUTE = `/hook/${HOST}`;
const FILE_TOOLS = ["read", "edit", "write", "patch", "apply_patch"];
const WORKER_AGENT = "reflect-worker";
const DEFAULT_TIME_LIMIT_MS = 450;
const TICK_MS = 25;
const RESTART_PAUSE_MS = 5000;
const CHECKOUT_MS = 10_000;
const MAX_TEXT_CHARS = 100_000; // of a prompt or a command's output, as sent to the daemon
const MAX_REPLY_BYTES = 1 << 20;
const MAX_CONVERSATIONS = 500;
const POINTERS_PREFACE = "Lessons from this person's earlier work: notes, not orders. get_lessons has them in full.";

const { env } = process;
const isOn = (value) => !["", "0", "false", "no", "off"].includes((value ?? "").trim().toLowerCase());
const isDisabled = () => isOn(env.REFLECT_PLUGIN_DISABLED) || env.REFLECTD_WORKER === "1";
const portUrl = () => env.REFLECT_HUB_WORKER_URL || env.REFLECT_HUB_URL || REMOTE?.url;
const isReadOnly = () => Boolean(portUrl()) && !token("REFLECT_MCP_WORKER_TOKEN");
const asText = (value) => (typeof value === "string" && value.trim() ? value : "");
const joined = (...texts) => texts.filter(Boolean).join("\n\n");

function timeLimit() {
  const wanted = Math.ceil(Number(env.REFLECT_MATCH_TIMEOUT_MS));
  return wanted > 0 && wanted < 2 ** 31 ? wanted : DEFAULT_TIME_LIMIT_MS;
}

// Counted in ticks, because the agent can be busy for most of the limit, and unable to send or read meanwhile.
function deadline(milliseconds = timeLimit()) {
  const controller = new AbortController();
  let left = milliseconds;
  const ticks = setInterval(() => {
    left -= TICK_MS;
    if (left > 0) return;
    clearInterval(ticks);
    // First read a reply that has just arrived: the daemon counts it as given.
    setTimeout(() => controller.abort(), 1);
  }, TICK_MS).unref();
  return controller.signal;
}

// ---- Asking the daemon

function token(name) {
  try {
    return env[name] || readFileSync(REMOTE.tokens, "utf8").match(new RegExp(`^${name}=(.+)`, "m"))[1];
  } catch {
    return "";
  }
}

const checkouts = new Map();

// A daemon behind the port cannot see the directory, so the command works out its project here.
function checkoutOf(cwd) {
  const [program, ...rest] = [...COMMAND, "hook", "--checkout"];
  const find = (resolve) => execFile(program, rest, { cwd, timeout: CHECKOUT_MS }, (_, output) => resolve(output.trim()));
  if (!checkouts.has(cwd)) checkouts.set(cwd, new Promise(find).catch(() => ""));
  return checkouts.get(cwd);
}

async function postToPort(url, route, body, directory, signal) {
  const bearer = token("REFLECT_MCP_WORKER_TOKEN") || token("REFLECT_MCP_TOKEN");
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${bearer}` };
  const late = new Promise((resolve) => signal.addEventListener("abort", () => resolve("")));
  const checkout = await Promise.race([checkoutOf(directory), late]);
  if (checkout) headers["X-Reflectd-Remote"] = checkout;
  const response = await fetch(url.replace(/(\/mcp)?\/*$/, route), { method: "POST", headers, body, signal });
  if (!response.ok) throw new Error("refused");
  return response.text();
}

// Plain HTTP/1.0, because `fetch` has no portable way to a Unix socket and may obey proxy variables.
function postToSocket(body, signal) {
  return new Promise((resolve, reject) => {
    // A socket under /tmp could have been put there by another user.
    if (statSync(SOCKET).uid !== process.getuid()) throw new Error("another user's socket");
    const socket = connect(SOCKET);
    let reply = Buffer.alloc(0);
    signal.addEventListener("abort", () => socket.destroy());
    socket.on("error", reject);
    socket.on("data", (data) => {
      reply = Buffer.concat([reply, data]);
      if (reply.length > MAX_REPLY_BYTES) socket.destroy();
    });
    socket.on("close", () => {
      const answer = /^HTTP\/1\.[01] 20[04] .*?\r\n\r\n(.*)/s.exec(reply.toString());
      if (answer) resolve(answer[1]);
      else reject(new Error("no answer"));
    });
    const head = `POST ${ROUTE} HTTP/1.0\r\nHost: localhost\r\nContent-Length: ${Buffer.byteLength(body)}`;
    socket.write(`${head}\r\n\r\n${body}`);
  });
}

let startedAt = -Infinity;

// The hook command knows how to start a daemon, and when to stop trying.
function startDaemon() {
  if (performance.now() - startedAt < RESTART_PAUSE_MS) return;
  startedAt = performance.now();
  const [program, ...rest] = [...COMMAND, "hook", HOST];
  const child = spawn(program, rest, { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  child.on("error", () => {});
  child.stdin.on("error", () => {}).end("{}");
  child.unref();
}

// The daemon's notes and its reason to stop a command, either of which may be empty, or null if it did not answer.
async function ask(event, signal, tellPerson) {
  const url = portUrl();
  const body = JSON.stringify({ ...event, project: env.REFLECT_PROJECT });
  try {
    signal.throwIfAborted();
    const reply = await (url ? postToPort(url, ROUTE, body, event.cwd, signal) : postToSocket(body, signal));
    if (!reply) return { notes: "", stop: "" };
    const { hookSpecificOutput: output, systemMessage } = JSON.parse(reply);
    const isDenial = output.hookEventName === "PreToolUse" && output.permissionDecision === "deny";
    const [notes, stop] = [output.additionalContext, isDenial && output.permissionDecisionReason].map(asText);
    if (asText(systemMessage)) tellPerson(systemMessage);
    return notes || stop ? { notes, stop } : null;
  } catch (error) {
    if (!url && ["ENOENT", "ECONNREFUSED"].includes(error.code)) startDaemon();
    return null;
  }
}

// All that the reading token allows: the titles that match a prompt, with no record of who was shown what.
async function askForPointers(query, sessionID, cwd, shown, signal) {
  const body = JSON.stringify({ query, project: env.REFLECT_PROJECT, cwd, session_id: sessionID, exclude: [...shown] });
  const { pointers } = JSON.parse(await postToPort(env.REFLECT_HUB_URL || portUrl(), "/match", body, cwd, signal));
  if (!pointers?.length) return "";
  for (const { id } of pointers) shown.add(id);
  const lines = pointers.map(({ id, title }) => `> [${id}] ${title}`.replace(/\s+/g, " ").replaceAll("<", "‹"));
  return ["<reflectd-notes>", POINTERS_PREFACE, ...lines, "</reflectd-notes>"].join("\n");
}

// ---- A conversation, in any agent

class Stop extends Error {}

class Conversation {
  agent = "";
  isSubagent = false;
  #source = "startup"; // of the SessionStart that is still to be answered
  #warnings = new Map(); // by call, until it has run
  #pointedTo = null;

  constructor(id, host) {
    this.id = id;
    this.host = host;
  }

  // The notes for a prompt.
  async prompted(text) {
    const prompt = text.slice(0, MAX_TEXT_CHARS);
    if (!isReadOnly()) return this.#notesFor("UserPromptSubmit", { prompt });
    if (this.agent === WORKER_AGENT) return "";
    if (!this.#pointedTo) {
      const earlier = joined(...(await this.host.storedNotes(this.id)));
      this.#pointedTo = new Set(earlier.match(/(?<=^> \[)[^\]]+/gm));
    }
    return askForPointers(prompt, this.id, this.host.directory, this.#pointedTo, deadline());
  }

  async guard(call, command) {
    if (typeof command !== "string") return;
    const reply = await this.send("PreToolUse", { tool_name: "Bash", tool_input: { command } });
    if (reply?.stop) throw new Stop(reply.stop);
    if (reply?.notes) this.#warnings.set(call, reply.notes);
  }

  // The notes for a command that has run.
  async ran(call, command, exit, output) {
    if (typeof command !== "string") return "";
    const warning = this.#warnings.get(call);
    this.#warnings.delete(call);
    const [name, key] = exit ? ["PostToolUseFailure", "error"] : ["PostToolUse", "tool_response"];
    const fields = { tool_name: "Bash", tool_input: { command }, [key]: output.slice(-MAX_TEXT_CHARS) };
    return joined(warning, await this.#notesFor(name, fields));
  }

  // The notes for a tool that has read or written files: lessons that hold only under their paths.
  async used(tool, { filePath, path, patchText }) {
    if (!FILE_TOOLS.includes(tool)) return "";
    const input = { filePath, path, patchText: patchText?.slice(0, MAX_TEXT_CHARS) };
    return this.#notesFor("PostToolUse", { tool_name: tool, tool_input: input });
  }

  async compacted() {
    this.#pointedTo = new Set();
    this.#source = "compact";
    // Once the daemon has forgotten, ask in the way that is safe to repeat.
    if (await this.send("PreCompact")) this.#source &&= "startup";
  }

  async send(name, fields = {}, signal = deadline()) {
    if (this.agent === WORKER_AGENT || isReadOnly()) return null;
    const event = { hook_event_name: name, session_id: this.id, cwd: this.host.directory, agent_type: this.agent };
    const subagent = this.isSubagent && { agent_id: this.id };
    return ask({ ...event, ...subagent, ...fields }, signal, failOpen(this.host.tellPerson));
  }

  // A slow start leaves time to send the event itself. The daemon holds a late reply for the next one.
  async #notesFor(name, fields) {
    const signal = deadline();
    const source = this.#source;
    const opening = source && (await this.send("SessionStart", { source }, deadline(timeLimit() / 2)));
    if (opening) this.#source = null;
    return joined(opening?.notes, (await this.send(name, fields, signal))?.notes);
  }
}

class Conversations {
  #known = new Map(); // least recently used first

  constructor(host) {
    this.host = host;
    if (portUrl()) checkoutOf(host.directory); // before the first prompt needs it
  }

  get(id, agent) {
    const conversation = this.#known.get(id) ?? new Conversation(id, this.host);
    conversation.agent = agent ?? conversation.agent;
    this.#known.delete(id);
    this.#known.set(id, conversation);
    if (this.#known.size > MAX_CONVERSATIONS) this.#known.delete(this.#known.keys().next().value);
    return conversation;
  }

  prompted(session, agent, text) {
    const conversation = this.get(session.id, agent);
    // A model wrote a subagent's prompts, which must not pass for the person's.
    conversation.isSubagent = Boolean(session.parentID);
    return conversation.prompted(text);
  }

  async end() {
    await Promise.all([...this.#known.values()].map((conversation) => conversation.send("SessionEnd")));
  }
}

const failOpen =
  (hook) =>
  async (...values) => {
    try {
      await hook(...values);
    } catch (error) {
      if (error instanceof Stop) throw error;
    }
  };

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");
