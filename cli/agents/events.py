"""The hook events that `reflectd hook HOST` must be wired to, each with its matcher of tool names, if any."""

HOOK_EVENTS: dict[str, dict[str, str | None]] = {
    "claude-code": {
        "SessionStart": None,
        "UserPromptSubmit": None,
        "PreToolUse": "mcp__reflect__.*",
        "PostToolUse": "Bash",
        "PostToolUseFailure": "Bash",
        "PreCompact": None,
        "SessionEnd": None,
    },
    "codex": {
        "SessionStart": None,
        "UserPromptSubmit": None,
        "PostToolUse": "Bash",
        "PreCompact": None,
        "SessionEnd": None,
    },
}
