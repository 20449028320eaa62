import shlex

from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.daemon.text.shell import tokens_of


@settings(max_examples=1000)
@given(st.text(alphabet="ab$#é\xa0 \t\r\n;&|'\"\\", max_size=16))
def test_a_command_line_is_split_as_shlex_splits_it(line):
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        expected = list(lexer)
    except ValueError:
        expected = []
    assert tokens_of(line) == expected
