"""Small inputs in the shapes that agents and people really write."""

import shutil
from pathlib import Path

import pytest

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
HISTORIES = {
    "scripted-runs": {},
    "opencode-injected-text": {},
    "typed-while-agent-works": {"Run migrations with make migrate": "active"},
    "slash-command-arguments": {"Run tests with make check": "active"},
    "attachment-before-the-rule": {"Never use inline styles in components": "active"},
    "unlisted-verb": {"Never seed the production database": "active", "Paginate list endpoints": "active"},
    "from-now-on-x-never-y": {"Use bun, never yarn": "active", "Use yarn, never bun": "superseded"},
}
NOTES = {
    "memory-bullet-loses-heading": [
        "Image resizer: Only works on Linux",
        "Never commit the .env file",
        "Never run migrations against production",
    ],
    "instruction-file-is-one-lesson": [
        "Keep commit subjects under 60 characters.",
        "Never edit files under `gen/`.",
        "Run the tests with `make check`.",
    ],
    "cursor-rules": ["Use table-driven tests."],
    "note-opens-with-a-rule": ["Drain nodes before a kernel upgrade"],
}


def test_histories_give_the_persons_rules_and_no_others(machine):
    wanted = {}
    for case, statuses in HISTORIES.items():
        machine.run("learn", CASES / case)
        wanted |= statuses
        assert {each["title"]: each["status"] for each in machine.json("list", "--all")} == wanted, case


@pytest.mark.parametrize("case", NOTES)
def test_notes_are_imported_rule_by_rule_with_their_sense(machine, case):
    machine.run("import", shutil.copytree(CASES / case, machine.home / "in"))
    assert machine.titles() == NOTES[case]


def test_a_devices_name_keeps_its_joiners(machines):
    named, other = machines("named", sync={"name": "Lab 👩‍💻 می‌خواهم"}), machines("other")
    other.pair_with(named)
    assert named.json("status")["device"]["name"] == other.json("peers")[0]["name"] == "Lab 👩‍💻 می‌خواهم"
