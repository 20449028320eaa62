import pytest

from reflectd.daemon.text.failures import Cause, diagnose, failed
from tests.support.turns import command


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("mypy . 2>&1 | tail -5", "bash: line 1: mypy: command not found"),
        ("sed -n 1,9p a.txt | cat -A | head", "cat: illegal option -- A\nusage: cat [-belnstuv] [file ...]"),
        ("ls build/*.js; echo done", "zsh:1: no matches found: build/*.js\ndone"),
        ("pytest | tail", "FAILED tests/test_a.py::test_b\n1 failed, 3 passed"),
        ("git show HEAD --no-stat | head", "fatal: unrecognized argument: --no-stat"),
    ],
)
def test_an_error_that_a_pipe_hid_is_noticed(line, output):
    assert failed(command(line, output))


@pytest.mark.parametrize(
    ("line", "output"),
    [
        ("bun test | tail", "error: expected in this test\n 12 pass\n 0 fail"),
        ("go test ./... | tail", "Error: unknown flag: --x\nPASS\nok  \texample.com/a\t0.2s"),
        ("git log -3 | cat", "4f2a9c1 Mend the build\nfatal: was printed by the old one"),
        ("grep -rn 'command not found' docs | head", "docs/faq.md:3:zsh: command not found: pnpm"),
        ("make", "error: but the exit code is the program's own"),
    ],
)
def test_a_passing_run_has_not_failed(line, output):
    assert not failed(command(line, output))


@pytest.mark.parametrize(
    ("line", "output", "cause", "name", "subject"),
    [
        ("cd a && fd x | head", "zsh: command not found: fd", Cause.MISSING_PROGRAM, "fd x", "fd"),
        ("git fetch && gh pr diff 3 --stat", "unknown flag: --stat", Cause.BAD_OPTION, "gh pr diff", "--stat"),
        ("grep -oP x a.txt", "grep: invalid option -- P", Cause.BAD_OPTION, "grep", "-P"),
        (
            "python3 x.py",
            "Traceback\nModuleNotFoundError: No module named 'a'",
            Cause.MISSING_MODULE,
            "python3 x.py",
            "a",
        ),
        ("sleep 90; gh run list", "<tool_use_error>Blocked: sleep 90 followed by: gh", Cause.BLOCKED, "sleep", ""),
        ("git pull && git status", "error: cannot pull with rebase: unstaged changes", Cause.OTHER, "git pull", ""),
        ("npm test", "connect ECONNREFUSED 127.0.0.1:5432", Cause.ENVIRONMENT, "npm test", ""),
        ("npm test", "FAIL src/a.test.ts\n1 failed", Cause.WORK_IN_PROGRESS, "npm test", ""),
        ("git commit -m x", "nothing to commit, working tree clean", Cause.ANSWER, "git commit", ""),
        ("git merge main", "Automatic merge failed; fix conflicts", Cause.ANSWER, "git merge", ""),
        ("ls gone", "ls: gone: No such file or directory", Cause.ANSWER, "ls", ""),
    ],
)
def test_the_cause_and_the_part_to_blame(line, output, cause, name, subject):
    failure = diagnose(line, output)
    assert (failure.cause, failure.call.name, failure.subject) == (cause, name, subject)


def test_a_complaint_of_the_shells_start_up_files_is_not_the_error():
    output = "/home/dev/.bashrc: line 3: direnv: command not found\nssh: connect to host a.example: Operation timed out"
    assert diagnose("git push", output).error.startswith("ssh:")


def test_a_signature_ignores_what_differs_from_time_to_time():
    first, second, other = (
        diagnose(line, output).signature
        for line, output in [
            ("git status", "fatal: unable to read 4f2a9c1d in /a/b"),
            ("git -C web status --short", "\x1b[31mfatal: unable to read 77aa01bc in /c\x1b[0m"),
            ("git status", "fatal: index file corrupt"),
        ]
    )
    assert first == second != other
