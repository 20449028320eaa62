// ---- Pi
//
// Notes for a prompt are a message that Pi stores but does not show. Pi loads an extension anew for each conversation.

const NOTES_TYPE = "reflectd";
const COMMAND_NAME = /^\/[\w:-]+(\s+|$)/; // of a skill or a template, before the person's own words

export default function (pi) {
  if (isDisabled()) return;
  let conversations;
  let typed = ""; // before Pi expands skills and templates in it
  let waiting = ""; // notes for a prompt that was typed while the agent worked

  function conversationOf({ cwd, ui, sessionManager }) {
    conversations ??= new Conversations({
      directory: cwd,
      tellPerson: (message) => ui.notify(message, "info"),
      storedNotes: () =>
        sessionManager
          .getBranch()
          .filter((entry) => entry.customType === NOTES_TYPE)
          .map((entry) => entry.content),
    });
    return conversations.get(sessionManager.getSessionId());
  }

  function withWaiting(notes) {
    const all = joined(waiting, notes);
    waiting = "";
    return all;
  }

  // Pi blocks a tool whose handler throws.
  const on = (name, handler) =>
    pi.on(name, async (event, context) => {
      try {
        return await handler(event, conversationOf(context));
      } catch (error) {
        return error instanceof Stop ? { block: true, reason: error.message } : undefined;
      }
    });

  on("input", async ({ text, source, streamingBehavior }, conversation) => {
    const words = source === "extension" ? "" : text.replace(COMMAND_NAME, "");
    if (streamingBehavior) waiting = withWaiting(await conversation.prompted(words));
    else typed = words;
  });
  on("before_agent_start", async (_, conversation) => {
    const words = typed;
    typed = "";
    const content = withWaiting(await conversation.prompted(words));
    if (content) return { message: { customType: NOTES_TYPE, content, display: false } };
  });
  on("tool_call", async ({ toolName, toolCallId, input }, conversation) => {
    if (toolName === "bash") await conversation.guard(toolCallId, input.command);
    // Pi's MCP calls do not say which conversation they belong to.
    if (toolName.startsWith("mcp__reflect__")) await conversation.send("PreToolUse", { tool_name: toolName });
  });
  on("tool_result", async ({ toolName, toolCallId, input, content, structuredContent, isError }, conversation) => {
    const notes = await (toolName === "bash"
      ? conversation.ran(toolCallId, input.command, isError, structuredContent?.output ?? textOf(content))
      : conversation.used(toolName, input));
    const text = withWaiting(notes);
    if (text) return { content: [...content, { type: "text", text }], structuredContent };
  });
  on("session_compact", (_, conversation) => conversation.compacted());
  on("session_shutdown", () => conversations.end());
}
