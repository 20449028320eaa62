import pytest

from reflectd.daemon.text.command_patterns import calls_in, pattern_of, shell_mistakes


def matches(stop, line, **options):
    return any(map(pattern_of(stop, **options).matches, calls_in(line)))


@pytest.mark.parametrize(
    "line",
    [
        "npm install",
        "npm  install -D zod",
        "cd web && npm install",
        "(cd web; npm install) 2>&1 | tail",
        "if true; then npm install; fi",
        "for d in a b; do npm --prefix $d install; done",
        "CI=1 npm install",
        "env -u HOME CI=1 npm install",
        "sudo -u dev /usr/bin/npm install",
        "timeout -s KILL 60 npm 'install'",
        "PM=npm; $PM install",
        "export PM=npm && ${PM} install",
        "echo $(npm install)",
        'echo "done: $(npm install)"',
        "bash -lc 'cd web && npm install'",
        "bash -euo pipefail -c 'npm install'",
        "sudo -n time -p npm -w web install",
        "eval npm install",
        "echo zod | xargs -n 1 npm install",
        "corepack npm install",
        "mise exec node@22 -- npm install",
        "cat > notes <<EOF\ntext\nEOF\nnpm install",
        f"echo '{'x' * 10_000}' && npm install",
    ],
)
def test_a_command_is_seen_however_it_is_run(line):
    assert matches("npm install", line)


@pytest.mark.parametrize(
    "line",
    [
        "pnpm install",
        "npm installer",
        "npm test",
        "npm run install",
        "echo npm install",
        'git commit -m "Replace npm install; npm install is slow"',
        "grep -r 'npm install' .",
        "cat > README.md <<'EOF'\nnpm install\nEOF",
        "ls # npm install",
        "command -v npm install",
        f'git commit -m "{"x " * 3000}; npm install; {"x " * 40_000}"',
    ],
)
def test_quoted_text_and_other_commands_are_not(line):
    assert not matches("npm install", line)


def test_options_match_anywhere_and_in_any_bundle():
    assert matches("git push --force", "git -C web push origin main --force")
    assert not matches("git push --force", "git push --force-with-lease")
    assert matches("rm -rf", "rm -f -r build") and not matches("rm -rf", "rm -f build")
    assert matches("git push --force", "git push -f")
    assert matches("kubectl delete -n prod", "kubectl -n prod delete pod x")
    assert not matches("kubectl delete -n prod", "kubectl delete pod x -n test")
    assert matches("gh pr view", "gh pr view 7 --json title,merged", option="merged")


@pytest.mark.parametrize(
    "line", ["uv run pytest", ".venv/bin/pytest", "source .venv/bin/activate && pytest", "PYTHONPATH=src pytest"]
)
def test_a_remedy_is_not_its_own_mistake(line):
    assert matches("pytest", line)
    assert not matches("pytest", line, is_direct=True, unless=["PYTHONPATH="])


@pytest.mark.parametrize("text", ["", "a && b", "a | b", "X=1", "cd web"])
def test_only_one_command_makes_a_pattern(text):
    assert pattern_of(text) is None


@pytest.mark.parametrize(
    ("line", "slips"),
    [
        ("grep -r x --include=*.go .", ["option-glob"]),
        ('grep -r x --include="*.go" . ; ls *.go; echo $?', []),
        ("gh api repos/a/b/pulls?state=open", ["query-glob"]),
        ("pip install httpx[http2]", ["bracket-glob"]),
        ("ls; echo ===; ls", ["equals"]),
        ("echo '==='; [ a == b ] && echo ${list[0]}", []),
        ("make; status=$?", ["reserved-name"]),
        ("git status; curl 'x?status=1'", []),
    ],
)
def test_slips_are_seen_only_outside_quotes(line, slips):
    assert shell_mistakes(line) == slips
