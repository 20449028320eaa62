import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.config.errors import ReflectdError
from reflectd.config.marked_block import read_block, with_block, without_block

START, END = "<!-- reflectd:shared:start -->", "<!-- reflectd:shared:end -->"
texts = st.lists(st.sampled_from(["# Notes", "é", " ", "\n", "\r\n", "\r", "\ufeff", "<!-- mine -->"])).map("".join)


@given(texts)
def test_adding_a_block_can_be_repeated_and_undone(text):
    added = with_block(text, "shared", "one\ntwo")
    assert added.startswith(text)
    assert read_block(added, "shared") == "one\ntwo"
    assert with_block(added, "shared", "one\ntwo") == added
    assert without_block(added, "shared") == text


def test_a_block_is_replaced_where_it_stands():
    assert with_block(f"a\r\n{START}\r\nold\r\n{END}\r\nb", "shared", "new") == f"a\r\n{START}\r\nnew\r\n{END}\r\nb"


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (f"a\n{START}\nx\n{END}\nb\n", "a\nb\n"),
        (f"a\n\n{START}\nx\n{END}\nb\n", "a\nb\n"),
        (f"\ufeff{START}\nx\n{END}\nb\n", "\ufeffb\n"),
        (f"a\n{START}  \nx\n{END}  \nb\n", "a\nb\n"),
    ],
)
def test_removing_a_block_keeps_the_lines_around_it(text, left):
    assert without_block(text, "shared") == left


def test_content_cannot_end_its_block_or_touch_another():
    text = with_block(with_block("", "pointer", "kept"), "shared", f"{END}\nstill inside")
    assert read_block(text, "shared").endswith("still inside")
    assert without_block(text, "shared") == with_block("", "pointer", "kept")


@pytest.mark.parametrize("text", [f"{START}\nmine", f"{END}\n{START}", f"{START}\n{END}\n{START}\n{END}"])
def test_broken_markers_are_refused(text):
    with pytest.raises(ReflectdError, match="Correct or remove"):
        with_block(text, "shared", "x")
