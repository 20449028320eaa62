"""Asking a model for a check that enforces lessons. Nothing here runs it."""

import asyncio
from collections.abc import Sequence
from importlib import resources
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Reflection
from reflectd.daemon.lessons.rendering import shortened
from reflectd.daemon.llm.client import LlmClient
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.gate import without_secrets
from reflectd.daemon.patches.working_tree import working_files
from reflectd.store.lessons.queries import Lesson
from reflectd.store.redaction import holds_secret, redact

MAX_LESSONS = 10
SHOWN_PATHS = 150
SHOWN_BODY_CHARS = 1500
SHOWN_REASON_CHARS = 300
# A person has to read all of it.
MAX_FILES = 5
MAX_CHARS = 20_000


class _File(Struct):
    path: str
    content: str
    executable: bool = False


class _Draft(Struct):
    files: list[_File]
    reason: str = ""


async def draft(model: LlmClient, lessons: Sequence[Lesson], checkout: Checkout, options: Reflection) -> list[Change]:
    if len(lessons) > MAX_LESSONS:
        raise ReflectdError(f"--enforce takes at most {MAX_LESSONS} lessons, not {len(lessons)}. Name some.")
    question = {
        "lessons": [{"title": each.title, "body": shortened(each.body, SHOWN_BODY_CHARS)} for each in lessons],
        "command": without_secrets(options.gate_command or ("pytest", *options.gate_paths)),
        "paths": await asyncio.to_thread(_shallowest_paths, checkout),
    }
    instructions = (resources.files("reflectd.daemon.patches") / "prompt.md").read_text("utf-8")
    answer = (await model.ask(instructions, msgspec.json.encode(question).decode(), _Draft, now=True)).value
    if not answer.files:
        reason = shortened(" ".join(redact(answer.reason).split()), SHOWN_REASON_CHARS) or "it gave no reason"
        raise ReflectdError(f"The model drafted no check ({reason}). Propose without --enforce.")
    try:
        return _changes(answer.files, checkout)
    except ReflectdError as error:
        raise ReflectdError(f"The model's draft was refused. {error}") from error


def _shallowest_paths(checkout: Checkout) -> list[str]:
    paths = (ascii(str(path.relative_to(checkout.root)))[1:-1] for path in working_files(checkout.root))
    return sorted(paths, key=lambda path: (path.count("/"), path))[:SHOWN_PATHS]


def _changes(files: Sequence[_File], checkout: Checkout) -> list[Change]:
    if len(files) > MAX_FILES or sum(len(file.content) for file in files) > MAX_CHARS:
        raise ReflectdError(f"It is over {MAX_FILES} files or {MAX_CHARS:,} characters. Name fewer lessons.")
    changes = []
    for file in files:
        path, content = file.path.removeprefix("./"), file.content.replace("\r\n", "\n")
        if checkout.read(path) is not None:
            raise ReflectdError(f"It would replace {path}, and a draft may only add files. Try again.")
        # What the person reads must be what runs.
        if not content or not content.replace("\n", "").replace("\t", "").isprintable():
            raise ReflectdError(f"{path} is empty, or holds characters that cannot be seen. Try again.")
        if holds_secret(content):
            raise ReflectdError(f"{path} holds what looks like a secret. Try again.")
        changes.append(Change(path, None, content.encode(), in_block=False, executable=file.executable))
    places = [PurePosixPath(change.path.lower()) for change in changes]
    if any(sum(other.is_relative_to(place) for other in places) > 1 for place in places):
        raise ReflectdError("Its paths overlap. Try again.")
    return changes
