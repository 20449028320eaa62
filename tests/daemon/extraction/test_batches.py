"""What a call holds, and what becomes of lessons that span conversations."""

import pytest

from reflectd.daemon.extraction.chunking import at_depth
from reflectd.daemon.history.episode import parse, render
from reflectd.daemon.ingest.episodes import digest
from tests.support.extraction import lesson, lessons
from tests.support.stores import WEBSHOP, learned
from tests.support.turns import agent, command, followed, person

DRAFT = "open the pull request as a draft"


def test_brief_depth_is_the_persons_words_and_each_failure_once_with_what_worked_next():
    missing = command("fd config", "zsh: command not found: fd\n" + "noise\n" * 50, 127)
    turns = [
        person("Find the settings.\n```\npasted\n```"),
        missing,
        missing,
        command("make find"),
        agent("Found."),
        person("ok"),
    ]
    [whole] = digest(followed(turns))
    assert render(at_depth(parse(whole.text), "full")) == whole.text
    assert render(at_depth(parse(whole.text), "brief")) == (
        "[person]\n| Find the settings.\n"
        "[tool]\n| $ fd config\n| failed\n| zsh: command not found: fd\n"
        "[tool]\n| $ make find\n| succeeded\n"
    )


async def test_calls_stay_within_the_models_context(benches):
    bench = await benches(model={"context_tokens": 6000})
    for number in range(40):
        bench.episode(f"c{number}", f"Task {number}: " + "words " * 80)
    summary = (await bench.extract()).summary
    assert (summary["conversations"], summary["calls"] > 2) == (40, True)
    for request in bench.server.requests:
        assert len(request.instructions + request.text) / 3 + request.body["max_tokens"] <= 6000


async def test_a_new_conversation_is_read_with_the_past_that_resembles_it(bench):
    bench.episode("c1", f"Please {DRAFT}.")
    bench.episode("c2", "Paint the logo in a warmer colour.")
    await bench.extract()
    bench.episode("c3", f"Good, now {DRAFT}.")
    await bench.extract(lessons(lesson("Open pull requests as drafts", DRAFT, more_quotes=[DRAFT, "never said"])))
    assert ('earlier="true"' in bench.texts()[1], "logo" in bench.texts()[1]) == (True, False)
    [found] = bench.lessons()
    assert ([source.id for source in found.content.sources], found.strength) == (["c1", "c3"], 40)


@pytest.mark.parametrize(
    ("title", "quote", "status"),
    [
        ("Run make only once the cache is warm", "$ make\nfailed with exit code 1\nerror: the cache is cold", "active"),
        ("Run make only once the cache is warm", "error: the cache is cold", "proposed"),
        ("Run `./unlock --all` before make", "$ make\nfailed with exit code 1", "proposed"),
    ],
)
async def test_a_command_that_ran_bears_a_lesson_out_and_its_output_does_not(bench, title, quote, status):
    bench.episode("c1", output="error: the cache is cold\nhint: try ./unlock --all")
    await bench.extract(lessons(lesson(title, quote)))
    assert bench.statuses() == {title: status}


async def test_the_model_rewords_or_dismisses_what_was_only_counted_and_nothing_else(bench):
    titles = {"Often asked: draft it": "recurrence", "Often asked: go on": "recurrence", "Use tabs": "rules"}
    good, junk, rule = (
        bench.store.upserter.learn(learned(title, project=WEBSHOP, method=method)).id
        for title, method in titles.items()
    )
    bench.episode("c1", DRAFT)
    answer = lessons(lesson("Open pull requests as drafts", DRAFT, rewords=[good, rule])) | {"dismissed": [junk, rule]}
    assert (await bench.extract(answer)).summary["dismissed"] == 1
    assert bench.statuses() == dict(
        zip([*titles, "Open pull requests as drafts"], ["merged", "rejected", "active", "active"], strict=True)
    )
