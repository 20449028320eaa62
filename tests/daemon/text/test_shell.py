import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.text.shell import invocations


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("(cd web && npm install)", ["npm install"]),
        ("if make lint; then make test; fi", ["make lint", "make test"]),
        ("for f in *.go; do gofmt -w $f; done", ["gofmt"]),
        (
            "git commit -m \"$(cat <<'EOF'\nrun npm install\nEOF\n)\" && git push origin main",
            ["git commit", "cat", "git push"],
        ),
        ("python3 - <<EOF\nimport os\nEOF", ["python3"]),
        ("echo 'npm install' # or yarn add", ["echo"]),
        ("env A=1 timeout 60 python -m pytest -q 2>&1 | tail -5", ["python -m pytest", "tail"]),
        ("git -C /srv/app show 4f2a9c1d", ["git show"]),
        ("gh pr diff 12 --stat", ["gh pr diff"]),
        ("/home/dev/bin/deploy staging", ["deploy staging"]),
        ("", []),
    ],
)
def test_every_program_of_a_line_is_found_and_no_text(line, names):
    assert [call.name for call in invocations(line)] == names


def test_a_program_knows_what_was_set_up_before_it():
    [call] = invocations("cd api; . .venv/bin/activate; export A='x y'; B=2 pytest -k \"a or b\" >log")
    assert (call.directory, call.sourced, call.variables) == ("api", ".venv/bin/activate", {"A": "x y", "B": "2"})
    assert call.argv == ("pytest", "-k", "a or b")


@given(st.lists(st.text("ab é$'\"\\;|*", min_size=1, max_size=8), max_size=4))
def test_quoted_words_come_back_as_they_were(words):
    assert [call.argv for call in invocations(shlex.join(["tool", *words]))] == [("tool", *words)]


@pytest.mark.parametrize("line", ["$(" * 5000, "a 'unclosed", "\ud800 x", "\0", "a && " * 5000])
def test_any_line_can_be_read(line):
    assert all(call.argv[0] for call in invocations(line))
