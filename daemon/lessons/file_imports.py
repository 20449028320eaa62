"""Escaping `@path` in lessons. In an instruction file it would make a host load that file."""

import re
from bisect import bisect_right

_IMPORT = re.compile(r"(?:(?<![^\W_]|\\)\\*+|(?<=[^\W_]\\)\\*+)@")  # also inside emphasis, brackets and quotes
_SPAN = re.compile(r"(?<![\\`])(`[^`\n]+`)(?!`)")
# What could pair the backticks in another way: a stray one, a link's target, a tag.
_UNSURE = re.compile(r"[`<]|\][(\[:]")
# A host may search a list item's whole text for a space and an `@`, code included. That is harmless only where the
# closing backtick becomes a part of the file's name.
_IMPORT_IN_SPAN = re.compile(r"(?<=\s)@(?![\w./@^~-]++`[.,;:)]*(?:\s|$))")


def without_imports(paragraph: str) -> str:
    """Escape each `@` that a host could read as an import.

    In plain inline code it stays, since `\\` would show there.
    """
    if _UNSURE.search(_SPAN.sub(" ", paragraph)):
        return _IMPORT.sub(r"\\@", paragraph)
    edges = [edge for found in _SPAN.finditer(paragraph) for edge in found.span()]

    def escaped(found: re.Match[str]) -> str:
        is_code = bisect_right(edges, found.start()) % 2
        return found[0] if is_code and not _IMPORT_IN_SPAN.match(paragraph, found.start()) else "\\@"

    return _IMPORT.sub(escaped, paragraph)
