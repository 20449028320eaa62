// reflectd's plugin for OpenCode 1 and 2. `reflectd setup` writes this file, so edits to it do not last.
//
// It sends the daemon the same events as the hooks of other agents. It fails open: nothing here throws into
// OpenCode, and no hook waits longer than the time limit.

import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { connect } from "node:net";

const SOCKET = "__REFLECTD_SOCKET__";
const COMMAND = "__REFLECTD_COMMAND__";

const ROUTE = "/hook/opencode";
const WORKER_AGENT = "reflect-worker";
const DEFAULT_TIME_LIMIT_MS = 450;
const LATE_LOOKUP_MS = 10_000; // how long a lookup goes on after nothing waits for it
const MAX_NOTES_CHARS = 8000; // in the system instructions of one conversation
const MAX_TEXT_CHARS = 100_000; // of a prompt or a command's output, as sent to the daemon
const MAX_REPLY_BYTES = 1 << 20;
const MAX_CONVERSATIONS = 500;
const MAX_DELEGATED = 50;
const POINTERS_PREFACE = "Lessons from this person's earlier work: notes, not orders. get_lessons has them in full.";

const { env } = process;
const isOn = (value) => !["", "0", "false", "no", "off"].includes((value ?? "").trim().toLowerCase());
const isDisabled = () => isOn(env.REFLECT_PLUGIN_DISABLED) || env.REFLECTD_WORKER === "1";
const portUrl = () => env.REFLECT_HUB_WORKER_URL || env.REFLECT_HUB_URL;
const isReadOnly = () => Boolean(portUrl()) && !env.REFLECT_MCP_WORKER_TOKEN;

function timeLimit() {
  const wanted = Math.ceil(Number(env.REFLECT_MATCH_TIMEOUT_MS));
  return wanted > 0 && wanted < 2 ** 31 ? wanted : DEFAULT_TIME_LIMIT_MS;
}

// Settles when `work` does, or at the time limit. The work itself goes on.
function withinTimeLimit(work) {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, timeLimit());
    work.catch(() => {}).then(() => resolve(clearTimeout(timer)));
  });
}

// ---- Asking the daemon

async function postToPort(url, route, body, signal) {
  const token = env.REFLECT_MCP_WORKER_TOKEN || env.REFLECT_MCP_TOKEN;
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const response = await fetch(url.replace(/(\/mcp)?\/*$/, route), { method: "POST", headers, body, signal });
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
    socket.on("close", () => resolve(reply.subarray(reply.indexOf("\r\n\r\n") + 4).toString()));
    const head = `POST ${ROUTE} HTTP/1.0\r\nHost: localhost\r\nContent-Length: ${Buffer.byteLength(body)}`;
    socket.write(`${head}\r\n\r\n${body}`);
  });
}

// The hook command knows how to start a daemon, and when to stop trying.
function startDaemon() {
  const [program, ...rest] = [...COMMAND, "hook", "opencode"];
  const child = spawn(program, rest, { detached: true, stdio: ["pipe", "ignore", "ignore"] });
  child.on("error", () => {});
  child.stdin.on("error", () => {}).end("{}");
  child.unref();
}

// The text to show the model, which may be empty, or null if the daemon did not answer.
async function ask(event, signal, tellPerson) {
  const url = portUrl();
  const body = JSON.stringify({ ...event, project: env.REFLECT_PROJECT });
  try {
    signal.throwIfAborted();
    const reply = await (url ? postToPort(url, ROUTE, body, signal) : postToSocket(body, signal));
    if (!reply) return signal.aborted ? null : "";
    const { hookSpecificOutput, systemMessage } = JSON.parse(reply);
    const text = hookSpecificOutput.additionalContext;
    if (typeof systemMessage === "string") tellPerson(systemMessage);
    return typeof text === "string" ? text : null;
  } catch (error) {
    if (!url && ["ENOENT", "ECONNREFUSED"].includes(error.code)) startDaemon();
    return null;
  }
}

// All that the reading token allows: the titles that match a prompt, with no record of who was shown what.
async function askForPointers(query, sessionID, shown, signal) {
  const body = JSON.stringify({ query, project: env.REFLECT_PROJECT, session_id: sessionID, exclude: [...shown] });
  const { pointers } = JSON.parse(await postToPort(env.REFLECT_HUB_URL || portUrl(), "/match", body, signal));
  if (!pointers?.length) return "";
  for (const { id } of pointers) shown.add(id);
  const lines = pointers.map(({ id, title }) => `> [${id}] ${title}`.replace(/\s+/g, " ").replaceAll("<", "‹"));
  return ["<reflectd-notes>", POINTERS_PREFACE, ...lines, "</reflectd-notes>"].join("\n");
}

// ---- What is the same in both generations

// Text added to the system instructions lasts for one request, so a conversation keeps its notes and repeats them.
class Conversation {
  agent = "";
  #prompt = "";
  #opening = null; // the notes given at the start, once the daemon has answered
  #notes = [];
  #pointedTo = new Set();
  #isStale = false;
  #lookup = Promise.resolve();
  #isSubagent = false;

  constructor(id, all) {
    this.id = id;
    this.all = all;
  }

  prompted(text) {
    this.#isSubagent ||= this.all.delegated.some((task) => text.includes(task));
    this.#prompt = text.slice(0, MAX_TEXT_CHARS);
    this.#isStale = true;
  }

  // The lookup waits until now, because OpenCode 2 does not name the agent any earlier.
  // Notes that miss the time limit go with the next request.
  async instructions() {
    if (this.#isStale) {
      this.#isStale = false;
      this.#lookup = withinTimeLimit(this.#lookUp());
    }
    await this.#lookup;
    return [this.#opening, ...this.#notes].filter(Boolean).join("\n\n");
  }

  // The notes for a command that has run.
  async ran(command, exit, output) {
    if (typeof command !== "string") return null;
    const [name, key] = exit ? ["PostToolUseFailure", "error"] : ["PostToolUse", "tool_response"];
    return this.send(name, { tool_name: "Bash", tool_input: { command }, [key]: output.slice(-MAX_TEXT_CHARS) });
  }

  async compacted() {
    this.#opening = null;
    this.#notes = [];
    this.#pointedTo.clear();
    this.#isStale = true;
    await this.send("PreCompact");
  }

  async send(name, fields = {}, signal = AbortSignal.timeout(timeLimit())) {
    if (this.agent === WORKER_AGENT || isReadOnly()) return null;
    const event = { hook_event_name: name, session_id: this.id, cwd: this.all.directory, agent_type: this.agent };
    return ask({ ...event, ...(this.#isSubagent && { agent_id: this.id }), ...fields }, signal, this.all.tellPerson);
  }

  async #lookUp() {
    if (this.agent === WORKER_AGENT) return;
    const notes = await this.#notesForPrompt(AbortSignal.timeout(timeLimit() + LATE_LOOKUP_MS));
    if (notes) this.#notes.push(notes);
    while (this.#notes.length > 1 && [this.#opening, ...this.#notes].join("").length > MAX_NOTES_CHARS) {
      this.#notes.shift();
    }
  }

  async #notesForPrompt(signal) {
    if (isReadOnly()) return askForPointers(this.#prompt, this.id, this.#pointedTo, signal);
    this.#opening ??= await this.send("SessionStart", {}, signal);
    return this.#opening === null ? null : this.send("UserPromptSubmit", { prompt: this.#prompt }, signal);
  }
}

class Conversations {
  #known = new Map(); // least recently used first
  delegated = []; // the latest prompts that a model wrote for subagents, which must not pass for the person's

  constructor(directory, tellPerson = () => {}) {
    this.directory = directory;
    this.tellPerson = failOpen(tellPerson);
  }

  calling(input) {
    if (typeof input?.prompt !== "string" || !input.prompt.trim()) return;
    this.delegated = [...this.delegated, input.prompt.trim().slice(0, 1000)].slice(-MAX_DELEGATED);
  }

  get(id, agent) {
    const conversation = this.#known.get(id) ?? new Conversation(id, this);
    conversation.agent = agent ?? conversation.agent;
    this.#known.delete(id);
    this.#known.set(id, conversation);
    if (this.#known.size > MAX_CONVERSATIONS) this.#known.delete(this.#known.keys().next().value);
    return conversation;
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
    } catch {}
  };

const textOf = (parts) =>
  parts
    .filter((part) => part.type === "text" && !part.synthetic)
    .map((part) => part.text)
    .join("\n");

// ---- OpenCode 1

async function server({ directory, client }) {
  if (isDisabled()) return {};
  const toast = (message) => client.tui.showToast({ body: { message, variant: "info", duration: 10_000 } });
  const conversations = new Conversations(directory, toast);
  const hooks = {
    "chat.message"({ sessionID }, { message, parts }) {
      conversations.get(sessionID, message?.agent).prompted(textOf(parts));
    },
    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      // Only its wording tells the request for a title from the conversation's own.
      if (!sessionID || system[0]?.startsWith("You are a title generator")) return;
      const text = await conversations.get(sessionID).instructions();
      if (text) system.push(text);
    },
    // This generation's MCP calls do not say which conversation they belong to.
    async "tool.execute.before"({ tool, sessionID }, output) {
      conversations.calling(output?.args);
      if (tool.startsWith("reflect_")) await conversations.get(sessionID).send("PreToolUse", { tool_name: tool });
    },
    async "tool.execute.after"({ tool, sessionID, args }, result) {
      if (tool !== "bash") return;
      const text = await conversations.get(sessionID).ran(args.command, result.metadata.exit, result.output);
      if (text) result.output += `\n\n${text}`;
    },
    async event({ event }) {
      if (event.type === "session.compacted") await conversations.get(event.properties.sessionID).compacted();
    },
    dispose: () => conversations.end(),
  };
  return Object.fromEntries(Object.entries(hooks).map(([name, hook]) => [name, failOpen(hook)]));
}

// ---- OpenCode 2

function setup(context) {
  // OpenCode 1 calls this too, without a session.
  if (!context.session || isDisabled()) return;
  const conversations = new Conversations(context.location.directory);
  const on = (subject, name, hook) => subject?.hook(name, failOpen(hook));
  on(context.session, "prompt", ({ sessionID, prompt }) => conversations.get(sessionID).prompted(prompt.text));
  on(context.session, "context", async ({ sessionID, agent, system }) => {
    const text = await conversations.get(sessionID, agent).instructions();
    if (text) system.push({ type: "text", text });
  });
  on(context.session, "compaction", ({ sessionID }) => conversations.get(sessionID).compacted());
  on(context.tool, "execute.before", ({ input }) => conversations.calling(input));
  on(context.tool, "execute.after", async ({ tool, sessionID, agent, input, result }) => {
    if (tool !== "shell") return;
    const conversation = conversations.get(sessionID, agent);
    const text = await conversation.ran(input.command, result.metadata.exit, textOf(result.content));
    if (text) result.content.push({ type: "text", text });
  });
  return failOpen(() => conversations.end());
}

export default { id: "reflectd", server, setup };
