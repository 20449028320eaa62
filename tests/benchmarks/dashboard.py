"""How soon the dashboard's list of 10,000 lessons answers a person, in headless Chromium."""

from statistics import median

from tests.benchmarks.dataset import texts, years_of_use
from tests.benchmarks.subject import daemon, ms
from tests.benchmarks.table import Gap, Row
from tests.support.browser import find_chromium, headless

REPEATS = 11
# Milliseconds from typing the text until the frame after its results are in the list.
_SEARCH = """(text) => new Promise((resolve) => {
  const began = performance.now();
  const drawn = () => requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
  const list = document.querySelector(".list");
  new MutationObserver(() => list.ariaBusy === "true" || drawn()).observe(list, { attributeFilter: ["aria-busy"] });
  const search = document.querySelector("input[type=search]");
  search.value = text;
  search.dispatchEvent(new Event("input"));
})"""


def rows(work):
    if not (chromium := find_chromium()):
        raise Gap("install chromium")
    with (
        daemon(work, years_of_use(work), embeddings=False) as subject,
        headless(chromium, subject.machine.home) as browser,
    ):
        subject.call("projects/listing")
        url, opening = subject.machine.json("ui")["url"], []
        for _ in range(REPEATS):
            page = browser.new_page()
            page.goto(f"{url}#/lessons", wait_until="commit")
            opening.append(
                page.wait_for_function("() => document.querySelector('.item') && performance.now()").json_value()
            )
            if len(opening) < REPEATS:
                page.close()
        titles = [title for title, _ in texts(REPEATS)]
        searching = [page.evaluate(_SEARCH, " ".join(title.split()[:2])) for title in titles]
    yield Row("Dashboard: from opening the lessons to their list, p50", ms(median(opening) / 1000))
    yield Row("Dashboard: from typing a search to its results, p50", ms(median(searching) / 1000))
