// Plays OpenCode to the plugin: node opencode.mjs PLUGIN GENERATION AGENT STEP...
// Prints what the model would be given at each step, as a JSON list.

const [file, generation, agent, ...steps] = process.argv.slice(2);
const { default: plugin } = await import(file);
const sessionID = "ses_1";
const directory = process.cwd();
const text = "Add dayjs as a dependency with the package manager.";
const command = "psql -c 'select 1'";
const output = "psql: error: connection to server on port 5432 refused";

async function first() {
  await plugin.setup({});
  const hooks = await plugin.server({ directory });
  async function shell(exit) {
    const result = { output, metadata: { exit } };
    await hooks["tool.execute.after"]?.({ tool: "bash", sessionID, args: { command } }, result);
    return result.output.slice(output.length);
  }
  async function request(own = "You are opencode") {
    const system = [own];
    await hooks["experimental.chat.system.transform"]?.({ sessionID }, { system });
    return system.slice(1).join();
  }
  return {
    prompt: () => hooks["chat.message"]?.({ sessionID }, { message: { agent }, parts: [{ type: "text", text }] }),
    request,
    title: () => request("You are a title generator."),
    succeed: () => shell(0),
    fail: () => shell(2),
    rate: () => hooks["tool.execute.before"]?.({ tool: "reflect_rate_lessons", sessionID }, { args: {} }),
    compact: () => hooks.event?.({ event: { type: "session.compacted", properties: { sessionID } } }),
    end: () => hooks.dispose?.(),
  };
}

async function second() {
  const hooks = {};
  const registry = { hook: (name, hook) => (hooks[name] = hook) };
  const end = await plugin.setup({ session: registry, tool: registry, location: { directory } });
  async function shell(exit) {
    const result = { content: [{ type: "text", text: output }], metadata: { exit } };
    await hooks["execute.after"]?.({ tool: "shell", sessionID, agent, input: { command }, result });
    return result.content[1]?.text;
  }
  return {
    prompt: () => hooks.prompt?.({ sessionID, prompt: { text } }),
    async request() {
      const system = [];
      await hooks.context?.({ sessionID, agent, system });
      return system[0]?.text;
    },
    succeed: () => shell(0),
    fail: () => shell(2),
    compact: () => hooks.compaction?.({ sessionID, agent }),
    end: () => end?.(),
  };
}

const host = await (generation === "1" ? first() : second());
host.requestUntilGiven = async () => {
  while (!(await host.request())) await new Promise((resolve) => setTimeout(resolve, 10));
  return host.request();
};
const given = [];
for (const step of steps) given.push((await host[step]()) ?? "");
process.stdout.write(JSON.stringify(given), () => process.exit());
