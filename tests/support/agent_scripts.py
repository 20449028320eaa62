"""Shell scripts in the place of a headless agent."""

# What the help of Claude Code lists, of the flags that reflectd gives it.
CLAUDE_FLAGS = (
    "--tools --strict-mcp-config --no-session-persistence --safe-mode --output-format --verbose "
    "--include-partial-messages --model --system-prompt"
)


def write_agent(program, script, flags=CLAUDE_FLAGS, interpreter="/bin/sh"):
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_text(f'#!{interpreter}\ncase "$*" in *--help) echo "{flags}"; exit;; esac\n{script}\n')
    program.chmod(0o755)
    return program
