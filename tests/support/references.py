"""The generated parts of the manual. `make docs` rewrites them, and a test keeps them true."""

import re
from pathlib import Path

import click

from reflectd.cli.app import SECTIONS, reflectd

ROOT = Path(__file__).parents[2]
MARK = "<!-- Generated from here on by `make docs`. -->\n"
SAMPLE = (ROOT / "config" / "sample.toml").read_text()
SETTING = re.compile(r"^# (?P<key>\w+) = (?P<value>.*?)  # (?P<meaning>.*)$", re.MULTILINE)


def every_command():
    """(section, words, command), subcommands included."""

    def walk(words, command):
        yield words, command
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from walk([*words, name], subcommand)

    context = click.Context(reflectd)
    for section, names in SECTIONS.items():
        for name in names:
            yield from ((section, *found) for found in walk([name], reflectd.get_command(context, name)))


def _row(*cells):
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _usage(words, command):
    context, parts = click.Context(command), list(words)
    for parameter in command.params:
        if isinstance(parameter, click.Argument):
            parts.append(parameter.make_metavar(context))
        elif not parameter.hidden:
            value = "" if parameter.is_flag else f" {parameter.make_metavar(context)}"
            parts.append(f"[{parameter.opts[0]}{value}]")
    return f"`{' '.join(parts)}`"


def commands():
    text, current = "", None
    for section, words, command in every_command():
        if section != current:
            text, current = f"{text}\n## {section}\n\n{_row('Command', 'Does')}{_row('---', '---')}", section
        text += _row(_usage(words, command), command.get_short_help_str(200))
    return text


def settings():
    text = ""
    for section, body in re.findall(r"^(\[\w+\])\n(.*?)(?=^\[|\Z)", SAMPLE, re.MULTILINE | re.DOTALL):
        for part in filter(None, re.split(r"\n(?=# The policy)", body)):
            remarks = [line[2:] for line in part.splitlines() if line and not SETTING.match(line)]
            heading = f"`{section}`: the policy" if part.startswith("# The policy") else f"`{section}`"
            text += f"\n## {heading}\n\n" + "".join(f"{remark}\n\n" for remark in remarks)
            text += _row("Key", "Default", "Meaning") + _row("---", "---", "---")
            text += "".join(_row(f"`{key}`", f"`{value}`", meaning) for key, value, meaning in SETTING.findall(part))
    return text


def pages():
    """What each page should hold now."""
    generated = {ROOT / "docs" / "commands.md": commands(), ROOT / "docs" / "settings.md": settings()}
    return {page: page.read_text().partition(MARK)[0] + MARK + text for page, text in generated.items()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
