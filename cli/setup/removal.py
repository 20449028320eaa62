"""Undoing all of `setup` at once: every agent in every profile, and the shared tier's file."""

import contextlib
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path

from reflectd.cli.setup import file_changes
from reflectd.cli.setup.config_entries import Block
from reflectd.cli.setup.file_changes import Change, Target
from reflectd.cli.setup.hosts import SETUPS
from reflectd.cli.setup.hosts.context import SHARED_LABEL
from reflectd.cli.setup.installer import Installer, Outcome
from reflectd.cli.setup.model_choice import ModelOptions
from reflectd.cli.setup.receipts import Receipts
from reflectd.cli.views.output import tilde
from reflectd.config import environment
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths
from reflectd.config.settings import Core

# What `setup model` and `up` put in the settings file.
_WRITTEN_SETTINGS = {
    "model": {"agent_path", *(each.name for each in fields(ModelOptions))},
    "sources": {"exclude_projects"},
}


class Removal:
    def __init__(self, paths: Paths, core: Core) -> None:
        self._paths = paths
        self._core = core
        # Both are found first, since removing an agent forgets its profile and may move the shared file.
        self._profiles = environment.with_profiles(dict(os.environ), [{}, *environment.profiles(paths)])
        listed = Receipts.load(paths).shared
        places = [*paths.shared_files(core.shared_path), *paths.shared_files(), *([Path(listed)] if listed else [])]
        self.shared_files = list(dict.fromkeys(Path(os.path.abspath(place)) for place in places))

    def preview(self) -> Outcome:
        return _joined([self._shared(apply=False), *self._in_each_profile(Installer.preview)])

    def carry_out(self) -> Outcome:
        # The shared file goes first, so that a directory that setup made for an agent is empty in its turn.
        outcome = _joined([self._shared(apply=True), *self._in_each_profile(Installer.carry_out)])
        outcome.errors = outcome.errors or self._still_set_up()
        return outcome

    def _in_each_profile(self, step: Callable[..., list[Outcome]]) -> Iterator[Outcome]:
        for variables in self._profiles:
            with _environment(variables):
                outcomes = step(Installer(self._paths, self._core), list(SETUPS), remove=True)
            yield from outcomes

    def _shared(self, *, apply: bool) -> Outcome:
        from reflectd.daemon.recall.shared_file import BLOCK

        outcome, receipts = Outcome("shared"), Receipts()
        for file in self.shared_files:
            try:
                change = file_changes.plan(Target(file, [Block(SHARED_LABEL, BLOCK, "")]), receipts, remove=True)
                if change.after is None and file.is_symlink():  # the person made the link, and what it leads to
                    change = replace(change, after="")
                if apply:
                    file_changes.apply(change, receipts)
                outcome.changes += [change] if change.labels else []
            except ReflectdError as error:
                outcome.errors.append(str(error))
        return outcome

    def _still_set_up(self) -> list[str]:
        """Files of a folder that no known profile leads to. Their hooks would start the daemon again."""
        return [
            f"{tilde(file)} was set up with other variables, and still runs reflectd. "
            "Run `reflectd setup --remove` with the variable that leads its agent there."
            for file in map(Path, Receipts.load(self._paths).files)
            if file.is_file() and b"reflectd" in file.read_bytes()
        ]


def _joined(outcomes: list[Outcome]) -> Outcome:
    """Profiles have files in common, and each is named once."""
    changes: dict[tuple[Path, tuple[str, ...]], Change] = {
        (change.path, tuple(change.labels)): change for outcome in outcomes for change in outcome.changes
    }
    errors = dict.fromkeys(error for outcome in outcomes for error in outcome.errors)
    return Outcome("all", list(changes.values()), list(errors))


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """The setup of each agent finds its folder through this process's variables."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def has_only_written_settings(file: Path) -> bool:
    """False if the person has added a comment or a setting of their own, or keeps the file elsewhere."""
    try:
        text = file.read_text(encoding="utf-8")
        sections = tomllib.loads(text)
    except (OSError, ValueError):
        return False
    is_written = all(
        isinstance(keys, dict) and keys.keys() <= _WRITTEN_SETTINGS.get(name, set()) for name, keys in sections.items()
    )
    return is_written and "#" not in text and not file.is_symlink()
