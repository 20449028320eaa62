"""What setup remembers so that `--remove` can give each file back byte for byte.

Taking reflectd's parts out of a file gives the original back but for trifles, such as a line break that was
missing. A receipt holds only that difference, and so no copy of the person's settings or of the keys in them.
"""

import dataclasses
import difflib
import hashlib
import json
import re
from dataclasses import dataclass, field

from reflectd.config.files import encode_verbatim, write_atomically
from reflectd.config.paths import Paths, make_private


def _digest(text: str) -> str:
    return hashlib.sha256(encode_verbatim(text)).hexdigest()


@dataclass(frozen=True)
class Receipt:
    created: list[str]  # the file and the directories above it that setup made, innermost first
    digest: str  # of the text without reflectd's parts
    splices: list[tuple[int, int, str]]
    # The keys and text of the JSON lists and objects that were empty. They stay, even if the file is changed.
    empty: list[tuple[list[str], str]] = field(default_factory=list)

    @classmethod
    def of(cls, stripped: str, original: str, created: list[str], empty: list[tuple[list[str], str]]) -> "Receipt":
        return cls(created, _digest(stripped), _splices(stripped, original), empty)

    def original(self, stripped: str) -> str:
        """If the person has changed the file since, it stays as they have it."""
        if _digest(stripped) == self.digest:
            for start, end, text in reversed(self.splices):
                stripped = stripped[:start] + text + stripped[end:]
        return stripped


def _common_start(one: str, other: str) -> int:
    differences = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _splices(source: str, result: str) -> list[tuple[int, int, str]]:
    head = _common_start(source, result)
    tail = _common_start(source[head:][::-1], result[head:][::-1])
    old, new = (re.split(r"(?<=[\n,])", text[head : len(text) - tail]) for text in (source, result))
    return [
        (head + len("".join(old[:start])), head + len("".join(old[:end])), "".join(new[new_start:new_end]))
        for kind, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes()
        if kind != "equal"
    ]


@dataclass
class Receipts:
    files: dict[str, Receipt] = field(default_factory=dict)
    # Where the settings put these two last time, so that a change of settings leaves nothing behind.
    shared: str = ""
    pointer: str = ""
    remote: str = ""  # the port that the agents were connected to

    @classmethod
    def load(cls, paths: Paths) -> "Receipts":
        try:
            saved = json.loads((paths.state / "setup.json").read_bytes())
            files = {path: Receipt(**receipt) for path, receipt in saved["files"].items()}
            return cls(files, saved["shared"], saved["pointer"], saved.get("remote", ""))
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return cls()  # reflectd's parts are recognised without them

    def save(self, paths: Paths) -> None:
        file = paths.state / "setup.json"
        if not self.files:
            file.unlink(missing_ok=True)
            return
        make_private(paths.state)
        write_atomically(file, json.dumps(dataclasses.asdict(self), indent=1).encode())
