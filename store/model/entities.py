"""The entities that a lesson's own text shows, for lessons to which no model or sidecar gave any."""

import re

from reflectd.store.model.drafts import Entity, Relation

MAX_ERRORS = 3
MAX_CODE = 5
_SCANNED_CHARS = 4000

_ERROR = re.compile(
    r"""\b(?: (?:[A-Z][a-z0-9]*){1,8}(?:Error|Exception|Warning)      # ModuleNotFoundError
            | ERR_[A-Z_]{3,40} | SIG(?:ABRT|SEGV|KILL|TERM|BUS|PIPE|ILL)
            | E(?:CONN|ADDR|NO|HOST|NET|TIMED|RESOLVE|ACCES|PERM|PIPE|EXIST|BUSY|MFILE|AI_|INTEG|LIFEC)[A-Z]{0,12}
            | (?:TS|CS|E|ORA-)\d{4,5} )\b                             # compilers' and databases' codes
    """,
    re.VERBOSE,
)
# Far quicker to search for, and part of every such name.
_SIGN_OF_ERROR = re.compile(r"E(?:rror|xception|[A-Z\d])|Warning|SIG|[TC]S\d|ORA-")
_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
# A longer span is an example, and names nothing that another lesson would name too.
_NAME = re.compile(r"(?=.*[^\W\d_]{2})\S{2,60}(?: \S{1,30}){0,2}")


def mentioned(title: str, body: str) -> tuple[tuple[Entity, ...], tuple[Relation, ...]]:
    text = f"{title}\n{body[:_SCANNED_CHARS]}"
    errors = list(dict.fromkeys(_ERROR.findall(text)))[:MAX_ERRORS] if _SIGN_OF_ERROR.search(text) else []
    spans = dict.fromkeys(span for span in _CODE.findall(text) if span not in errors and _NAME.fullmatch(span))
    code = list(spans)[:MAX_CODE]
    entities = (*(Entity(name, "error") for name in errors), *(Entity(name, "code") for name in code))
    return entities, tuple(Relation(name, error) for error in errors for name in code)
