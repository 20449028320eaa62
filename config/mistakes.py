"""Saying what is wrong with a settings file, where the TOML parser says only where."""

import re
import reprlib
import unicodedata

_PLACE = re.compile(r"at line (\d+), column (\d+)")
_REMEDIES = {
    r"^\s*```": "Remove the ``` lines that were pasted with it.",
    r"=\s*(?!true|false)(?i:true|false|yes|no|on|off)\s*(#|$)": "Write true or false, in lower case.",
    r"=\s*\d+,\d+\s*(#|$)": "Write the number without a comma, as in 0.4 or 500000.",
    r'=\s*"[^"]*\\': "Put text that has a backslash in single quotes.",
    r"^\s*[\w.-]+\s*:": "Write a setting as key = value, under a heading such as [core].",
    r"=\s*(?!true|false)[A-Za-z~/.]": "Put text in double quotes.",
}


def toml_remedy(text: str, complaint: str) -> str:
    if not (place := _PLACE.search(complaint)):
        return "Correct it."
    line, column = text.split("\n")[int(place[1]) - 1], int(place[2])
    # Word processors and web pages put in quotes and spaces that look like the plain ones.
    if not (character := line[column - 1 : column]).isascii():
        return f"Retype the {unicodedata.name(character, 'character').lower()} there as plain ASCII."
    return next((remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, line)), "Correct that line.")


def shown(value: object) -> str:
    """Short enough for a message, however long or deep the value is."""
    brief = reprlib.Repr()
    brief.maxstring = 80
    return brief.repr(value)
