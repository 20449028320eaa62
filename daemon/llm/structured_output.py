"""Structured output: the JSON schema of a Struct, and parsing a model's answer into that Struct."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from reflectd.daemon.history.decoding import decode
from reflectd.daemon.llm.errors import BadAnswer

T = TypeVar("T")

MAX_OPENINGS = 50  # places in one answer where JSON is looked for

_THOUGHT_START = re.compile(r"\s*<(think|thinking|reasoning)>")
_THOUGHT_END = re.compile(r"</(think|thinking|reasoning)>")
_OPENING = re.compile(r'\{\s*["}]')
# Not strict: models put raw line breaks in strings.
_DECODER = json.JSONDecoder(strict=False)
_OBJECT = msgspec.json.Decoder(dict[str, Any])


def strict_schema(shape: type) -> dict[str, Any]:
    """The subset that every server takes: no references or defaults, and each property required."""
    schema = msgspec.json.schema(shape)
    return _strict(schema, schema.pop("$defs", {}))


def _strict(node: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        node = definitions[node["$ref"].rpartition("/")[2]] | node
    node = {key: value for key, value in node.items() if key not in ("$ref", "title", "default", "discriminator")}
    if "properties" in node:
        properties = {name: _strict(value, definitions) for name, value in node["properties"].items()}
        node |= {"properties": properties, "required": list(properties), "additionalProperties": False}
    if isinstance(node.get("items"), dict):
        node["items"] = _strict(node["items"], definitions)
    if "anyOf" in node:
        node["anyOf"] = [_strict(option, definitions) for option in node["anyOf"]]
    if "enum" in node and all(isinstance(option, str) for option in node["enum"]):
        node["type"] = "string"
    return node


def parse(answer: str, shape: type[T]) -> T:
    """The last object of the right shape, whatever fences or prose surround it. No error quotes the answer."""
    names = {field.encode_name for field in msgspec.structs.fields(shape)}  # type: ignore[arg-type]
    problem = "is not JSON" if answer.strip() else "is empty"
    for found in reversed(list(_objects(_without_thoughts(answer)))):
        # Where every field has a default, any object at all would pass for "nothing to report".
        if names.isdisjoint(found):
            problem = f"has none of the keys {', '.join(sorted(names))}"
            continue
        try:
            return msgspec.convert(found, shape, strict=False)
        except msgspec.ValidationError as error:
            where = re.search(r" - at (`\$[\w.\[\]]*`)$", str(error))
            problem = f"has the wrong shape at {where[1]}" if where else "has the wrong shape"
    raise BadAnswer(f"The model's answer {problem}. If that keeps happening, choose a more capable model.")


def _without_thoughts(answer: str) -> str:
    """Some templates open the thought themselves, so that only its end is in the answer."""
    if is_one_object(answer):  # a tag is then inside one of its strings
        return answer
    if end := _THOUGHT_END.search(answer):
        return answer[end.end() :]
    return "" if _THOUGHT_START.match(answer) else answer


def has_thought(answer: str) -> bool:
    return bool(_THOUGHT_START.match(answer) or _THOUGHT_END.search(answer))


def is_one_object(answer: str) -> bool:
    try:
        return isinstance(_DECODER.decode(re.sub(r"^```\w*", "", answer.strip()).removesuffix("```")), dict)
    except (ValueError, RecursionError):
        return False


def _objects(text: str) -> Iterator[dict[str, Any]]:
    position = 0
    for _ in range(MAX_OPENINGS):
        if not (opening := _OPENING.search(text, position)):
            return
        try:
            _, position = _DECODER.raw_decode(text, opening.start())
            yield decode(_OBJECT, text[opening.start() : position].encode(errors="replace")) or {}
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())  # what is whole inside a broken object is not the answer
        except (ValueError, RecursionError):
            return
