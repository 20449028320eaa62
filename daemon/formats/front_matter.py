"""YAML and front matter as `Fields`, under limits.

Only the parser's events are used, so no object is ever constructed, and every scalar stays as it was written:
the tag `3.10` is not a number and the title `No` is not a boolean. `yaml.compose` is avoided because, in some
releases of PyYAML, deep nesting overflows its C stack before a limit can be checked.
"""

import json
import re
from collections.abc import Iterator

import yaml

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.text_file import BadInput

MAX_DEPTH = 20
MAX_VALUES = 20_000  # with every alias written out
MAX_REPAIRS = 20

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_PROSE_KEYS = "title|name|description|key.?insight|root.?cause|problem|fix|rule"
_PROSE_LINE = re.compile(rf"(?i)( *(?:- )?(?:{_PROSE_KEYS})) *: +(\S.*)")
# YAML would take `#12` in a title, and `#rust` among tags, for a comment.
_HASH_LINE = re.compile(rf"(?im)^({_PROSE_KEYS}|tags): +((?![\s\"'\[{{|>]|# )(?:.* )?#[^\s#].*)")
# Indentation, a dash and a key: where editors put tabs and no-break spaces, which YAML does not take for spaces.
_LINE_START = re.compile(r"(?m)^[ \t\xa0]*(?:-[ \t\xa0]+)?(?:[\w-]+:[ \t\xa0]+)?")
_FENCED = re.compile(r"(?s)\A(\s*)```\w*[ \t]*(\n.*\n)```\s*\Z")  # as copied from a chat
_SPACES = str.maketrans({"\t": "  ", "\xa0": " "})
_OPENING = re.compile(r"(?:\s|<!--(?:(?!-->).)*+-->)*+(---|\+\+\+)[ \t]*\n", re.DOTALL)
_YAML_LINE = re.compile(r"(?m)^\s*(?:[\"']?[\w-]+[\"']?\s*:|[{\[]|```)")
_CLOSING = re.compile(r"(?m)^(?:---|\.\.\.)[ \t]*$")


def split_front_matter(text: str) -> tuple[Fields, str]:
    """The keys, of which there may be none, and the text after them."""
    if not (opening := _OPENING.match(text)):
        return Fields(), text
    line = text.count("\n", 0, opening.end())
    if opening[1] == "+++":
        raise BadInput("The front matter is TOML. Write it as YAML, between two `---` lines.", line)
    closing = _CLOSING.search(text, opening.end())
    between = text[opening.end() : closing.start() if closing else None]
    if not _YAML_LINE.search(between if closing else between.lstrip().partition("\n")[0]):
        # They are horizontal rules. A banner between two goes last, where it cannot pass for the title.
        rest = text[closing.end() :].strip() if closing else ""
        return Fields(), f"{between}\n{rest}" if between.lstrip().startswith("# ") else f"{rest}\n\n{between}".strip()
    if not closing:
        raise BadInput("The front matter that starts here never ends. Close it with a `---` line.", line)
    return read_yaml(text[opening.end() : closing.start()], line + 1), text[closing.end() :]


def read_yaml(text: str, first_line: int = 1) -> Fields:
    """If the parser stops at unquoted prose, such as a title with a colon, that line is quoted and parsed again."""
    text = _FENCED.sub(r"\1\2", text)
    text = _HASH_LINE.sub(_quoted, _LINE_START.sub(lambda start: start[0].translate(_SPACES), text))
    lines, repaired = text.split("\n"), set[int]()
    while True:
        try:
            return _Builder("\n".join(lines), first_line).document()
        except yaml.MarkedYAMLError as error:
            at = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
            prose = _PROSE_LINE.fullmatch(lines[at])
            if not prose or at in repaired or len(repaired) == MAX_REPAIRS:
                begun = f", in what starts on line {error.context_mark.line + first_line}" if error.context_mark else ""
                cause = f"This is not valid YAML ({error.problem}{begun}). Check its quotes, brackets and indentation."
                raise BadInput(cause, at + first_line) from error
            lines[at] = _quoted(prose)
            repaired.add(at)
        except yaml.YAMLError as error:
            raise BadInput("The YAML that starts here holds a control character. Remove it.", first_line) from error


def _quoted(line: re.Match[str]) -> str:
    return f"{line[1]}: {json.dumps(line[2].strip(), ensure_ascii=False)}"


class _Builder:
    """Builds `Fields`, lists and strings from the parser's events."""

    def __init__(self, text: str, first_line: int) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, _LOADER)
        self._first_line = first_line
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._count = 0

    def document(self) -> Fields:
        values = [self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        match [value for value in values if value is not None]:
            case []:
                return Fields()
            case [Fields() as fields]:
                return fields
        raise BadInput("This is not one set of `key: value` lines. Write it as one.", self._first_line)

    def _line(self, event: yaml.Event) -> int:
        return self._first_line + (event.start_mark.line if event.start_mark else 0)

    def _value(self, event: yaml.Event, depth: int) -> object:
        anchor, tag, before = getattr(event, "anchor", None), getattr(event, "tag", None), self._count
        is_alias = isinstance(event, yaml.AliasEvent)
        if (is_alias and anchor not in self._anchors) or (tag and tag != "tag:yaml.org,2002:str"):
            raise yaml.MarkedYAMLError(problem="unknown alias or tag", problem_mark=event.start_mark)  # type: ignore[arg-type]
        self._count += self._anchors[anchor][1] if is_alias else 1
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            cause = f"The YAML is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values. Simplify it."
            raise BadInput(cause, self._line(event))
        if is_alias:
            return self._anchors[anchor][0]
        value = self._written(event, depth)
        if anchor:
            self._anchors[anchor] = value, self._count - before
        return value

    def _written(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.ScalarEvent):
            return None if not event.style and event.value in _NULLS else event.value
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, depth + 1) for item in self._members()]
        items = [
            (str(self._value(key, depth + 1)), self._value(next(self._events), depth + 1), self._line(key))
            for key in self._members()
        ]
        keys = {key for key, _, _ in items}
        merged = [
            item for key, value, _ in items if key == "<<" and isinstance(value, Fields) for item in value.items()
        ]
        return Fields(items + [item for item in merged if item[0] not in keys])

    def _members(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event
