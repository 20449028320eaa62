// Plays OpenCode to the plugin: node opencode.mjs PLUGIN GENERATION AGENT STEP...
// Prints what the plugin adds for the model at each step, as a JSON list. The history is kept in the directory.

import { existsSync, readFileSync, writeFileSync } from "node:fs";

const [file, generation, agent, ...steps] = process.argv.slice(2);
const { default: plugin } = await import(file);
const sessionID = "ses_1";
const session = { id: sessionID, parentID: agent === "general" ? "ses_0" : undefined };
const directory = process.cwd();
const text = "Add dayjs as a dependency with the package manager.";
const command = "psql -c 'select 1'";
const output = "psql: error: connection to server on port 5432 refused";
let history = existsSync("history.json") ? JSON.parse(readFileSync("history.json", "utf8")) : [];

const added = (parts) => parts.flatMap((part) => (part.ignored || part.text === text ? [] : part.text)).join();

async function first() {
  await plugin.setup({});
  const client = { session: { get: async () => ({ data: session }), messages: async () => ({ data: history }) } };
  const hooks = await plugin.server({ directory, client });
  return {
    async prompt() {
      const parts = [{ id: "prt_1", type: "text", text }];
      await hooks["chat.message"]?.({ sessionID }, { message: { id: "msg_1", agent }, parts });
      history.push({ parts });
    },
    async request() {
      const messages = [...history];
      await hooks["experimental.chat.messages.transform"]?.({}, { messages });
      return added(messages.flatMap((message) => message.parts));
    },
    title: () => added(history[0].parts),
    async shell(exit) {
      const [call, args] = [{ tool: "bash", sessionID, callID: "call_1" }, Object.freeze({ command })];
      await hooks["tool.execute.before"]?.(call, { args });
      const result = { output, metadata: { exit } };
      await hooks["tool.execute.after"]?.({ ...call, args }, result);
      return result.output.slice(output.length).trim();
    },
    rate: () => hooks["tool.execute.before"]?.({ tool: "reflect_rate_lessons", sessionID }, { args: {} }),
    compact() {
      history = [];
      return hooks.event?.({ event: { type: "session.compacted", properties: { sessionID } } });
    },
    end: () => hooks.dispose?.(),
  };
}

async function second() {
  const hooks = {};
  const hook = (name, handler) => (hooks[name] = handler);
  let publish;
  async function* subscribe() {
    for (;;) {
      const [event, handled] = await new Promise((resolve) => (publish = resolve));
      yield event;
      handled();
    }
  }
  const end = await plugin.setup({
    session: { hook, get: async () => session, context: async () => history },
    agent: { list: async () => ({ data: [{ id: agent }] }) },
    event: { subscribe },
    tool: { hook },
    location: { directory },
  });
  const summarise = () => hooks.compaction?.({ sessionID, agent, messages: [...history] });
  return {
    async prompt() {
      const event = { sessionID, prompt: { text } };
      await hooks.prompt?.(event);
      history.push({ content: [{ type: "text", text: event.prompt.text }], metadata: event.metadata });
    },
    async request() {
      const messages = [...history];
      await hooks.context?.({ sessionID, agent, messages });
      return added(messages.flatMap((message) => message.content));
    },
    title: () => added(history[0].content),
    async shell(exit) {
      const call = { tool: "shell", sessionID, agent, id: "call_1", input: Object.freeze({ command }) };
      await hooks["execute.before"]?.(call);
      const result = { content: [{ type: "text", text: output }], metadata: { exit } };
      await hooks["execute.after"]?.({ ...call, result });
      return result.content[1]?.text;
    },
    summarise,
    async compact() {
      await summarise();
      history = [];
      const event = { type: "session.compaction.ended", data: { sessionID } };
      if (publish) await new Promise((handled) => publish([event, handled]));
    },
    end: () => end?.(),
  };
}

const host = await (generation === "1" ? first() : second());
const run = (exit) => host.shell(exit).catch((error) => `thrown: ${error.message}`);
Object.assign(host, { succeed: () => run(0), fail: () => run(2) });
host.promptWhileBusy = () => {
  setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500));
  return host.prompt();
};
const given = [];
for (const step of steps) given.push((await host[step]()) ?? "");
writeFileSync("history.json", JSON.stringify(history));
process.stdout.write(JSON.stringify(given), () => process.exit());
