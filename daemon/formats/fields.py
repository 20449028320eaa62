"""Typed values from a map that a person may have written: any key case, and numbers and lists as text."""

import re
from collections.abc import Iterable, Iterator

from reflectd.daemon.formats.dates import parse_time
from reflectd.daemon.formats.text_file import BadInput
from reflectd.store.plain_text import without_terminal_codes

TIERS = {"high": 0.9, "medium": 0.6, "med": 0.6, "low": 0.3}
_FLAGS = dict.fromkeys(["true", "yes", "y", "on", "1"], True) | dict.fromkeys(["false", "no", "n", "off", "0"], False)
_NUMBER = re.compile(r"([+-]?\d*[.,]?\d+(?:e[+-]?\d{1,3})?) ?(%)?")
SHOWN_CHARS = 60


def _normalised(key: str) -> str:
    """Equal for `created_at`, `createdAt` and `Created At`."""
    return "".join(filter(str.isalnum, key)).casefold()


class Fields:
    """A mapping from JSON or YAML. Each getter takes a key and its synonyms, and uses the first that has a value."""

    def __init__(self, items: Iterable[tuple[str, object, int | None]] = ()) -> None:
        """`items` are each a key, its value and its line."""
        self._values: dict[str, object] = {}
        self._places: dict[str, tuple[str, int | None]] = {}
        self._read: set[str] = set()
        for key, value, line in items:
            if self._values.get(_normalised(key), value) != value:
                raise BadInput(f"The key {key[:SHOWN_CHARS]!r} is given twice. Keep one.", line)
            self._values[_normalised(key)] = value
            self._places[_normalised(key)] = key, line

    def items(self) -> Iterator[tuple[str, object, int | None]]:
        return ((key, self._values[name], line) for name, (key, line) in self._places.items())

    @property
    def line(self) -> int | None:
        return next((line for _, line in self._places.values()), None)

    def unread_keys(self) -> list[str]:
        return [key for name, (key, _) in self._places.items() if name not in self._read]

    def raw(self, *names: str) -> object:
        return self._values.get(self._find(names))

    def text(self, *names: str) -> str:
        value = self.raw(*names)
        if isinstance(value, list | Fields):
            raise self.refusal(names, "text. Put it in quotes")
        return "" if value is None else without_terminal_codes(str(value)).strip()

    def texts(self, *names: str) -> list[str]:
        return [text for item in self.each(*names) if (text := self._item_text(item, names))]

    def tags(self, *names: str) -> list[str]:
        value = self.raw(*names)
        if not isinstance(value, str):
            return self.texts(*names)
        parts = re.split(r"[,;|\n]", value) if re.search(r"[,;|\n]", value) else value.split()
        return [tag for part in parts if (tag := part.strip(" \t[]\"'").removeprefix("#"))]

    def number(self, *names: str) -> float | None:
        if not (text := self.text(*names).lower()):
            return None
        if not (found := _NUMBER.fullmatch(text)):
            raise self.refusal(names, "a number")
        return float(found[1].replace(",", ".")) / (100 if found[2] else 1)

    def fraction(self, *names: str) -> float | None:
        """From 0 to 1, given as a number or a tier."""
        text = self.text(*names).lower()
        if text in TIERS or not text:
            return TIERS.get(text)
        if not _NUMBER.fullmatch(text) or not 0 <= (fraction := self.number(*names) or 0.0) <= 1:
            raise self.refusal(names, "high, medium, low or a number from 0 to 1")
        return fraction

    def flag(self, *names: str) -> bool:
        text = self.text(*names).lower()
        if text and text not in _FLAGS:
            raise self.refusal(names, "true or false")
        return _FLAGS.get(text, False)

    def time(self, *names: str) -> float | None:
        text = self.text(*names)
        try:
            return parse_time(text) if text else None
        except BadInput as error:
            raise BadInput(str(error), self._places[self._find(names)][1]) from error

    def section(self, *names: str) -> "Fields":
        value = self.raw(*names)
        if not isinstance(value, Fields | None):
            raise self.refusal(names, "keys with values")
        return value or Fields()

    def each(self, *names: str) -> list[object]:
        """A lone value counts as a list of one."""
        value = self.raw(*names)
        return [item for item in (value if isinstance(value, list) else [value]) if item is not None]

    def sections(self, *names: str) -> list["Fields"]:
        found = [item for item in self.each(*names) if isinstance(item, Fields)]
        if len(found) < len(self.each(*names)):
            raise self.refusal(names, "a list whose items have keys")
        return found

    def refusal(self, names: Iterable[str], wanted: str) -> BadInput:
        """The error for a value that is not what is `wanted`."""
        name = self._find(names)
        (key, line), value = self._places[name], self._values[name]
        shown = "a list" if isinstance(value, list) else "a map" if isinstance(value, Fields) else repr(value)
        return BadInput(f"`{key}` is {shown[:SHOWN_CHARS]}, but must be {wanted}.", line)

    def _find(self, names: Iterable[str]) -> str:
        plain = list(map(_normalised, names))
        self._read.update(plain)
        return next((name for name in plain if self._values.get(name) not in (None, "", [])), "")

    def _item_text(self, item: object, names: Iterable[str]) -> str:
        # YAML reads the unquoted item `error: no such file` as a map.
        pairs = [(key, value) for key, value, _ in item.items()] if isinstance(item, Fields) else []
        if len(pairs) == 1 and isinstance(pairs[0][1], str):
            return "{}: {}".format(*pairs[0])
        if isinstance(item, list | Fields):
            raise self.refusal(names, "a list of texts")
        return str(item).strip()
