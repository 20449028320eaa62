import json
import sys

import pytest

from reflectd.cli.views.output import emit, json_list, styled, table


@pytest.fixture
def screen(capsys, monkeypatch):
    """Gives a function that makes standard output a terminal of 40 columns, or a pipe."""

    def choose(is_terminal):
        monkeypatch.setenv("COLUMNS", "40")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)

    monkeypatch.setenv("NO_COLOR", "1")
    return choose


@pytest.mark.parametrize("is_terminal", [True, False])
@pytest.mark.parametrize("parts", [[], [[{"a": [1]}]], [[{"a": 1}, {"b": "]"}], [{"c": None}]]])
def test_a_list_in_parts_is_printed_as_it_would_be_whole(screen, capsys, is_terminal, parts):
    screen(is_terminal)
    whole = [each for part in parts for each in part]
    with json_list() as print_part:
        for part in parts:
            print_part(part)
    printed = capsys.readouterr().out
    emit(whole, True, print)
    assert printed == capsys.readouterr().out and json.loads(printed) == whole


def test_columns_line_up_whatever_their_colour_or_script(screen, capsys, monkeypatch):
    screen(False)
    monkeypatch.delenv("NO_COLOR")
    table(["PROJECT", "TITLE"], [[styled("shop", "cyan"), "Two\nlines"], ["日本語の店", "word " * 20]])
    assert capsys.readouterr().out.splitlines() == [
        "PROJECT     TITLE",
        "shop        Two lines",
        "日本語の店  " + " ".join(["word"] * 20),
    ]


@pytest.mark.parametrize("kind", ["xterm", "dumb"])
def test_the_last_column_wraps_at_a_terminal(screen, capsys, monkeypatch, kind):
    monkeypatch.setenv("TERM", kind)
    screen(True)
    table(["ID", "TITLE"], [["953f3c4d", "Use pnpm and never npm in this repository " + "x" * 35]])
    assert capsys.readouterr().out.splitlines() == [
        "ID        TITLE",
        "953f3c4d  Use pnpm and never npm in this",
        "          repository",
        "          " + "x" * 30,
        "          " + "x" * 5,
    ]
