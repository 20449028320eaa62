"""How another program runs this reflectd: by a lasting path, and with the variables that locate its files."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from reflectd.cli import AS_MODULE
from reflectd.cli.agents import HUB_URL
from reflectd.config.paths import PLACE_VARIABLES, named_places

_XDG = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME")
# Whatever is run may have to start the daemon, which needs them all.
_LOCATING = (*PLACE_VARIABLES, *_XDG, "OPENCODE_DB")
VARIABLES = (*_LOCATING, HUB_URL)

_ENV = "/usr/bin/env"
_TEMPORARY_PLACES = ("/uv/archive-v", "/.cache/pipx/", "/Caches/pipx/")


@dataclass(frozen=True)
class Invocation:
    program: tuple[str, ...]
    environment: dict[str, str]

    @classmethod
    def current(cls, remote: str = "") -> "Invocation":
        return cls(_program(), _environment() | ({HUB_URL: remote} if remote else {}))

    def arguments(self, *words: str) -> list[str]:
        """For a caller that takes no environment of its own."""
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [*([_ENV, *variables] if variables else []), *self.program, *words]

    def shell(self, *words: str) -> str:
        return shlex.join(self.arguments(*words))

    @property
    def is_temporary(self) -> bool:
        """Run by `uvx` or `pipx run`, from a cache that gets cleaned."""
        return any(place in self.program[0] for place in _TEMPORARY_PLACES)


def runs_reflectd(command: object, *words: str) -> bool:
    """Whether a command, as a list or a shell line, is `reflectd WORDS`, wherever reflectd was installed then.

    Only the forms that setup writes count. Anything around them is the person's own work, and must not be replaced.
    """
    try:
        given = _shell_words(command) if isinstance(command, str) else command
    except ValueError:
        return False
    if not isinstance(given, Sequence) or len(given) <= len(words) or tuple(given[-len(words) :]) != words:
        return False
    program = list(map(str, given[: -len(words)]))
    if program[0] == _ENV:
        program = list(dropwhile(lambda word: word.partition("=")[0] in VARIABLES, program[1:]))
    return tuple(program[1:]) == AS_MODULE or list(map(os.path.basename, program)) == ["reflectd"]


def _shell_words(line: str) -> list[str]:
    """An operator such as `;` is a word of its own, even with no space around it."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    return list(lexer)


def _program() -> tuple[str, ...]:
    script = Path(sys.argv[0]) if Path(sys.argv[0]).name == "reflectd" else Path(sys.executable).with_name("reflectd")
    if not script.is_file():
        return (sys.executable, *AS_MODULE)
    # A package manager's link outlives the versioned directory that it leads to.
    links = (Path.home() / ".local/bin/reflectd", shutil.which("reflectd"))
    same = (link for link in links if link and os.path.realpath(link) == os.path.realpath(script))
    return (os.path.abspath(next(same, script)),)


def _environment() -> dict[str, str]:
    given = {name: value for name in _LOCATING if (value := os.environ.get(name))}
    return {name: value for name, value in given.items() if name not in _XDG or os.path.isabs(value)} | named_places()
