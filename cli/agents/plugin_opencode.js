// ---- OpenCode
//
// Notes are stored with the prompt that drew them, where OpenCode neither shows them nor makes a title of them, and
// are unfolded there for each request. So requests keep their prefix, and the prompt cache, in any process.

// ---- OpenCode 1

const isNotes = (part) => part.metadata?.reflectd === true;

async function server({ directory, client }) {
  if (isDisabled()) return {};
  const conversations = new Conversations({
    directory,
    tellPerson: (message) => client.tui.showToast({ body: { message, variant: "info", duration: 10_000 } }),
    async storedNotes(id) {
      const parts = (await client.session.messages({ path: { id } })).data.flatMap((message) => message.parts);
      const current = parts.slice(parts.findLastIndex((part) => part.type === "compaction") + 1);
      return current.filter(isNotes).map((part) => part.text);
    },
  });
  const hooks = {
    async "chat.message"({ sessionID }, { message, parts }) {
      // Parts are read back in the order of their ids.
      const ids = parts.map((part) => part.id);
      const last = ids.sort().at(-1);
      if (!last) return;
      const { data: session } = await client.session.get({ path: { id: sessionID } });
      const text = await conversations.prompted(session, message.agent, textOf(parts));
      const hidden = { synthetic: true, ignored: true, metadata: { reflectd: true } };
      if (text) parts.push({ id: `${last}n`, sessionID, messageID: message.id, type: "text", text, ...hidden });
    },
    "experimental.chat.messages.transform"(_, { messages }) {
      // Copies, because the request for a title is made from the same objects.
      const unfolded = (part) => (isNotes(part) ? { ...part, ignored: false } : part);
      for (const [index, message] of messages.entries()) {
        if (message.parts.some(isNotes)) messages[index] = { ...message, parts: message.parts.map(unfolded) };
      }
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      if (tool === "bash") await conversations.get(sessionID).guard(callID, args.command);
      // This generation's MCP calls do not say which conversation they belong to.
      if (tool.startsWith("reflect_")) await conversations.get(sessionID).send("PreToolUse", { tool_name: tool });
    },
    async "tool.execute.after"({ tool, sessionID, callID, args }, result) {
      const conversation = conversations.get(sessionID);
      const text = await (tool === "bash"
        ? conversation.ran(callID, args.command, result.metadata.exit, result.output)
        : conversation.used(tool, args));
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

// Not a synthetic message: that is a second user message in a row, and a turn of its own if the prompt is queued.
const notesOf = (message) => asText(message.metadata?.reflectd);

function unfold({ messages }) {
  for (const [index, message] of messages.entries()) {
    const text = notesOf(message);
    if (text) messages[index] = { ...message, content: [...message.content, { type: "text", text }] };
  }
}

function setup(context) {
  // OpenCode 1 calls this too, without a session.
  if (!context.session || isDisabled()) return;
  const conversations = new Conversations({
    directory: context.location.directory,
    tellPerson() {},
    storedNotes: async (sessionID) => (await context.session.context({ sessionID })).map(notesOf),
  });
  const on = (subject, name, hook) => subject?.hook(name, failOpen(hook));
  on(context.session, "prompt", async (event) => {
    const session = await context.session.get({ sessionID: event.sessionID });
    // The default agent is not named, but is listed first.
    const agent = session.agent ?? (await context.agent.list()).data[0].id;
    const notes = await conversations.prompted(session, agent, event.prompt.text);
    if (notes) event.metadata = { ...event.metadata, reflectd: notes };
  });
  on(context.session, "context", unfold);
  on(context.session, "generate", unfold);
  // This only asks for a summary, which may fail or be made ahead of need. An event tells when one is used.
  const summarised = new Set();
  on(context.session, "compaction", (event) => {
    summarised.add(event.sessionID);
    unfold(event);
  });
  const ending = new AbortController();
  failOpen(async () => {
    const ended = context.event.subscribe({ types: ["session.compaction.ended"], signal: ending.signal });
    for await (const { type, data } of ended) {
      // The stream may hold other directories' conversations, and other kinds where `types` is not known.
      if (type !== "session.compaction.ended" || !summarised.delete(data.sessionID)) continue;
      await conversations.get(data.sessionID).compacted();
    }
  })();
  on(context.tool, "execute.before", async ({ tool, sessionID, agent, id, input }) => {
    if (tool === "shell") await conversations.get(sessionID, agent).guard(id, input.command);
  });
  on(context.tool, "execute.after", async ({ tool, sessionID, agent, id, input, result }) => {
    if (!result) return;
    const conversation = conversations.get(sessionID, agent);
    const text = await (tool === "shell"
      ? conversation.ran(id, input.command, result.metadata.exit, textOf(result.content))
      : conversation.used(tool, input));
    if (text) result.content.push({ type: "text", text });
  });
  return failOpen(() => {
    ending.abort();
    return conversations.end();
  });
}

export default { id: "reflectd", server, setup };
