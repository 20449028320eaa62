"""What is fixed about each agent: its names, where its files are, and the hook events that reflectd needs.

The hook imports this before every command, so it imports nothing.
"""

# A variable that names a directory, that directory's default under the home directory, and a path below it.
Place = tuple[str, str, str]


class Host:
    def __init__(
        self,
        id: str,
        name: str,
        executable: str,
        folder: Place,
        hooks_file: str,
        signs: tuple[Place, ...],
        hook_events: dict[str, str | None],
        history_folder: str = "",
    ) -> None:
        self.id = id
        self.name = name
        self.executable = executable
        self.folder = folder  # of its settings
        self.hooks_file = hooks_file  # in that folder
        self.signs = signs  # any of these shows that it is installed
        self.hook_events = hook_events  # each with its matcher of tool names; none where a plugin sends the events
        self.history_folder = history_folder  # in its folder, if each of its profiles has one there


_SHARED_EVENTS: dict[str, str | None] = {
    "SessionStart": None,
    "SubagentStart": None,
    "UserPromptSubmit": None,
    "PreToolUse": "Bash",
    "PostToolUse": "Bash",
    "PreCompact": None,
    "SessionEnd": None,
}

_CLAUDE_FOLDER = ("CLAUDE_CONFIG_DIR", ".claude", "")
CLAUDE_STATE = ("CLAUDE_CONFIG_DIR", "", ".claude.json")  # holds its MCP servers
CLAUDE_CODE = Host(
    "claude-code",
    "Claude Code",
    "claude",
    _CLAUDE_FOLDER,
    "settings.json",
    (_CLAUDE_FOLDER, CLAUDE_STATE),
    _SHARED_EVENTS
    | {
        "PreToolUse": "Bash|mcp__reflect__.*",
        "PostToolUse": "Bash|Read|Edit|Write|NotebookEdit",
        "PostToolUseFailure": "Bash",
    },
    "projects",
)

_CODEX_FOLDER = ("CODEX_HOME", ".codex", "")
CODEX = Host(
    "codex",
    "Codex",
    "codex",
    _CODEX_FOLDER,
    "hooks.json",
    (_CODEX_FOLDER,),
    _SHARED_EVENTS | {"PostToolUse": "Bash|apply_patch"},
    "sessions",
)

OPENCODE_DATA = ("XDG_DATA_HOME", ".local/share", "opencode")
OPENCODE_SETTINGS = ("opencode.jsonc", "opencode.json", "config.json")  # in the order in which they override
# Not the folder itself: the first release kept the shared tier there whether or not OpenCode was installed.
_OPENCODE_FILES = (*OPENCODE_SETTINGS, "plugins", "plugin", "agents", "agent", "package.json")
OPENCODE = Host(
    "opencode",
    "OpenCode",
    "opencode",
    ("XDG_CONFIG_HOME", ".config", "opencode"),
    "plugins/reflectd.js",
    (OPENCODE_DATA, *(("XDG_CONFIG_HOME", ".config", f"opencode/{name}") for name in _OPENCODE_FILES)),
    {},
)

_COPILOT_FOLDER = ("COPILOT_HOME", ".copilot", "")
COPILOT = Host(
    "copilot",
    "Copilot CLI",
    "copilot",
    _COPILOT_FOLDER,
    "hooks/reflectd.json",
    (_COPILOT_FOLDER,),
    {
        "sessionStart": None,
        "subagentStart": None,
        "userPromptSubmitted": None,
        "preToolUse": "bash|reflect-.*",
        "postToolUse": "bash|view|edit|create|apply_patch",
        "preCompact": None,
        "sessionEnd": None,
    },
    "session-state",
)

GEMINI = Host(
    "gemini",
    "Gemini CLI",
    "gemini",
    ("GEMINI_CLI_HOME", "", ".gemini"),
    "settings.json",
    # Not the folder itself, which Google's other programs use too.
    tuple(("GEMINI_CLI_HOME", "", f".gemini/{name}") for name in ("settings.json", "projects.json")),
    {
        "SessionStart": None,
        "BeforeAgent": None,
        "BeforeTool": "^(run_shell_command|mcp_reflect_.*)$",
        "AfterTool": "^(run_shell_command|read_file|write_file|replace)$",
        "PreCompress": "manual",  # the automatic one comes before every request, whether or not it compresses
        "SessionEnd": None,
    },
)

_PI_FOLDER = ("PI_CODING_AGENT_DIR", ".pi/agent", "")
PI = Host("pi", "Pi", "pi", _PI_FOLDER, "extensions/reflectd.js", (_PI_FOLDER,), {}, "sessions")

HOSTS = {host.id: host for host in (OPENCODE, CLAUDE_CODE, CODEX, COPILOT, GEMINI, PI)}

# It runs Claude Code's hooks, and has no setup of its own.
CURSOR = Host("cursor", "Cursor", "cursor-agent", ("", ".cursor", ""), "hooks.json", (), {})

# How the reason for a stop begins. The hook passes on no other denial, and the readers of history know a stop by it.
STOP_SENTENCE = "reflectd stopped this command once, for lesson "

# From a container: the JSON of its checkout's identity and its operating system.
REMOTE_HEADER = "X-Reflectd-Remote"
