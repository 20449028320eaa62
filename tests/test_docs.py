import re
import shlex
import subprocess

import click
import pytest

from reflectd.config.loading import parse_settings
from reflectd.config.policy import Policy
from reflectd.config.settings import LoadedSettings, Settings
from tests.support.references import ROOT, SAMPLE, SETTING, every_command, pages

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_and_settings_references_are_current():
    for page, text in pages().items():
        assert page.read_text() == text, "run `make docs`"


def test_the_sample_has_every_setting_at_its_default():
    assert parse_settings(SAMPLE, "sample") == LoadedSettings(file="sample")
    loaded = parse_settings(SETTING.sub(r"\1 = \2", SAMPLE), "sample")
    assert (loaded.settings, Policy(**loaded.policy), loaded.warnings) == (Settings(), Policy(), ())
    sections = [getattr(Settings(), name) for name in Settings.__struct_fields__]
    keys = [key for shape in (*sections, Policy) for key in shape.__struct_fields__ if key != "projects"]
    assert sorted(key for key, _, _ in SETTING.findall(SAMPLE)) == sorted(keys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_flag_that_a_page_shows_exists(page):
    commands = {tuple(words): command for _, words, command in every_command()}
    for shown in re.findall(r"(?:`|^    |\$ )reflectd ([a-z][^`#>|\n]*)", page.read_text(), re.MULTILINE):
        words = shown.split()
        command = commands.get(tuple(words[:2])) or commands[(words[0],)]
        flags = {flag for parameter in command.get_params(click.Context(command)) for flag in parameter.opts}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", shown)) <= flags, shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, file_guard in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if file_guard:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert file_guard in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}, target


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_bash_completes_commands_and_flags(machine):
    def complete(line):
        words = f"COMP_WORDS=({line}); COMP_CWORD={len(shlex.split(line)) - 1}"
        script = f'eval "$(reflectd completion bash)"; {words}; _reflectd_completion reflectd; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", script], env=machine.environment, text=True).split()

    assert (complete("reflectd sea"), complete("reflectd show --hi")) == (["search"], ["--history"])


@pytest.mark.parametrize("line", ["import", "export", "run", "backup restore", "status --config", "list --project"])
def test_the_shell_is_told_to_complete_file_names(machine, line):
    words = {"COMP_WORDS": f"reflectd {line} no", "COMP_CWORD": str(len(line.split()) + 1)}
    assert machine.run(_REFLECTD_COMPLETE="bash_complete", **words).stdout == "file,no\n"
