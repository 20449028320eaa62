import json
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import click

from tests.replay.playback import learn_from, play, unpack
from tests.replay.scores import score, summary
from tests.support.machines import Machine

_SUFFIX = ".tar.xz"


def _archives(paths):
    found = [each for path in paths for each in (sorted(path.glob(f"*{_SUFFIX}")) if path.is_dir() else [path])]
    if not found:
        raise click.UsageError(f"There is no NAME{_SUFFIX} there. docs/testing.md describes the input.")
    return found


def _labels(archive):
    path = archive.with_name(f"{archive.name.removesuffix(_SUFFIX)}.labels.json")
    if not path.exists():
        raise click.UsageError(f"{path} is missing. docs/testing.md describes it.")
    return json.loads(path.read_text())


def _replay(archive, labels, settings, learn_only):
    """The lessons at the end, and the conversations with what hooks replied."""
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve(), "replay", **settings)
        checkout, conversations = unpack(archive, machine.home, labels)
        try:
            if learn_only:
                learn_from(machine, conversations)
            else:
                play(machine, checkout, conversations)
            return machine.json("list", "--all"), conversations
        finally:
            machine.stop()


@click.command()
@click.argument("history", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--settings", type=click.File("rb"), help="TOML for the daemon, such as core.embed_model_dir.")
@click.option("--learn-only", is_flag=True, help="Read all at once and send no hook events, which is much quicker.")
@click.option("--verbose", "-v", is_flag=True, help="List the lessons and the missed labels.")
@click.option("--json", "output", type=click.File("w"), help="Write the counts and every lesson to this file.")
def main(history, settings, learn_only, verbose, output):
    """Replay and score each project. HISTORY is NAME.tar.xz beside NAME.labels.json, or a folder of such pairs."""
    sections = tomllib.load(settings) if settings else {}
    total, learned = Counter(), {}
    for archive in _archives(history):
        labels = _labels(archive)
        lessons, conversations = _replay(archive, labels, sections, learn_only)
        tally = score(lessons, labels["lessons"], conversations, click.echo if verbose else lambda _: None)
        click.echo(f"{labels['project']}, {summary(tally)}")
        learned[labels["project"]] = lessons
        total.update(tally)
    if output:
        json.dump({"counts": total, "lessons": learned}, output, ensure_ascii=False, indent=1)
    click.echo(f"All, {summary(total)}")


if __name__ == "__main__":
    main(prog_name="python -m tests.replay")
