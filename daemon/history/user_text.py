"""Telling the person's words from what hosts, editors and hooks put in a prompt."""

import re

# Context that is added around a prompt, and removed from it.
_WRAPPER = re.compile(
    r"<(system-reminder|ide_[a-z_]+|user-prompt-submit-hook|session-start-hook|environment_context"
    r"|user_instructions|system[_-]instructions?|task-notification|claude-mem-context"
    r"|(?:hook|session)_context|system_(?:reminder|notification)|(?:file|image|skill)(?= name=))"
    r"(?:\s[^<>]{0,1000})?>.*?(?:(?P<closed></\1>)|\Z)",
    re.DOTALL,
)
# A host may cut injected text short, so an unclosed block runs to the end.
_NOTES = re.compile(r"<reflectd-notes\b.*?(?:</reflectd-notes>|\Z)", re.DOTALL)
_EDITOR_CONTEXT = ("# Context from my IDE setup", "# Files mentioned by the user", "# In app browser")
_EDITOR_REQUEST = re.compile(r"^#+ My request(?: for \w+)?:", re.MULTILINE)
_SLASH_COMMAND = re.compile(r"<command-name>/?([^<]*)</command-name>")
# The arguments of these are settings and names, not words to the agent.
_HOST_COMMANDS = re.compile(
    "add-dir|agents|branch|clear|color|compact|config|context|copy|effort|export|fast|fork|ide|login|mcp|model"
    "|output-style|permissions|plugins?|rename|resume|sandbox|theme"
)
# OpenCode pastes a skill, and a plugin its banner, in front of the person's words.
_PREAMBLE = re.compile(
    r"""(?!Base\ directory).+\nBase\ directory\ for\ this\ skill:[^\n]*(?:\nRelative\ paths\ in\ this[^\n]*)?
    |(?:(?:\[[\w-]+-mode\]|<[\w-]+-mode>)\s.*?(?:\n---\n\s*|\Z))+""",
    re.VERBOSE | re.DOTALL,
)
# A person seldom writes so much under headings, and a program or a planning agent usually does.
MIN_TEMPLATE_CHARS = 600
_HEADING = re.compile(r"^#{1,4} \S", re.MULTILINE)
_ASSIGNS_ROLE = re.compile(
    r"""\W{0,4}(?:act\ as\ (?:an?|the)\ |your\ (?:task|job)\ is|you(?:\ are|'re)\ (?:an?|the)\ [^.!\n]{0,60}
    (?:agent|assistant|expert|specialist|engineer|developer|reviewer|analyst|architect|bot|model|writer|judge))""",
    re.VERBOSE | re.IGNORECASE,
)

# Openings of prompts that a program wrote from beginning to end.
_GENERATED = re.compile(
    r"""
      <(?:command-|local-command-|bash-|hook_prompt|turn_aborted|user_shell_command|user_action|skill>
         |subagent_notification|teammate-message|scheduled-task|heartbeat|user-memory-input)
    | \[(?:Request\ interrupted|SYSTEM\ [A-Z]+|(?:ALL\ )?BACKGROUND\ TASK)
    | Read\ the\ output\ file\ to\ retrieve | Full\ transcript\ available\ at
    | The\ user\ wants\ to\ clarify\ these\ questions
    | Operation\ stopped\ by\ hook
    | [A-Z]\w+(?::\w+)?\ (?:hook\ (?:feedback|error|blocking\ error|success)|operation\ blocked\ by\ hook):
    | Caveat:\ The\ messages\ below\ were\ generated
    | This\ session\ is\ being\ continued\ from\ a\ previous\ conversation
    | Base\ directory\ for\ this\ skill:
    | Unknown\ (?:slash\ command|skill):
    | \#\ AGENTS\.md\ instructions
    # What /init and plan modes submit in the person's name.
    | Generate\ a\ file\ named\ AGENTS\.md\ that\ serves\ as
    | Please\ analyze\ this\ codebase\ and\ create\ an?\ (?:AGENTS|CLAUDE)\.md
    | Create\ or\ update\ `AGENTS\.md`\ for\ this\ repository
    | (?i:(?:please\ )?implement\ (?:the\ following|this)\ plan):\s*\n\s*\#
    """,
    re.VERBOSE,
)


def without_notes(text: str) -> str:
    """`text` without the lessons that reflectd handed to the agent: they are not evidence."""
    return _NOTES.sub("", text) if "<reflectd-notes" in text else text


def persons_words(prompt: str) -> str:
    """What the person wrote in `prompt`; empty if nothing."""
    text = _WRAPPER.sub(_unwrapped, without_notes(prompt)).strip()
    if text.startswith(_EDITOR_CONTEXT):
        request = _EDITOR_REQUEST.search(text)
        text = text[request.end() :].strip() if request else ""
    if text.startswith("<command-") and (call := _SLASH_COMMAND.search(text)):
        arguments = text.partition("<command-args>")[2].rpartition("</command-args>")[0]
        text = "" if _HOST_COMMANDS.fullmatch(call[1]) else arguments.strip()
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :].strip()
    return "" if _GENERATED.match(text) else text


def is_template(words: str) -> bool:
    """Whether a prompt has the shape of a plan, or of a program's instructions to an agent."""
    is_document = len(words) > MIN_TEMPLATE_CHARS and len(_HEADING.findall(words)) >= 2
    return is_document or bool(_ASSIGNS_ROLE.match(words))


def _unwrapped(wrapper: re.Match[str]) -> str:
    # A tag that opens mid-prompt and never closes is a person talking about it.
    return "" if wrapper["closed"] or wrapper.start() == 0 else wrapper[0]
