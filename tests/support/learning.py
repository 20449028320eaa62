"""Learning without a model, from turns written to order, over a real store in this process."""

from dataclasses import replace

from reflectd.daemon.ingest.episodes import digest
from reflectd.daemon.recurrence.command_uses import command_uses
from reflectd.daemon.recurrence.learner import RecurrenceLearner
from reflectd.daemon.recurrence.sightings import sightings
from reflectd.daemon.rules.instructions import instructions
from reflectd.store.days import DAY
from reflectd.store.redaction import redact
from tests.support.stores import WEBSHOP, new_store
from tests.support.turns import followed


async def no_embedder(pairs):
    return [0.0] * len(pairs)


def rules_in(text):
    return [("proposed" if rule.is_weak else "active", rule.title) for rule in instructions(redact(text))]


class History:
    def __init__(self, cosines=no_embedder):
        self.store = new_store()
        self.cosines = cosines
        self._count = 0

    def add(self, *turns, project=WEBSHOP, conversation=None, directory=""):
        """A conversation, a day after the last one."""
        self._count += 1
        self.store.clock.advance(days=1)
        start = self.store.clock() - DAY / 2
        turns = [replace(turn, at=start + number) for number, turn in enumerate(turns)]
        steps = list(followed(turns, directory))
        name = conversation or f"c{self._count}"
        self.store.command_uses.add(project, name, command_uses(steps))
        for each in digest(steps):
            episode = self.store.episodes.add(name, "codex", project, each.started_at, each.ended_at, each.text)
            self.store.sightings.add(episode, sightings(steps, turns[0] if len(turns) == 1 else None))

    async def learn(self, *turns, **options):
        """Add a conversation, if there are turns, and give the status of every lesson by its title."""
        if turns:
            self.add(*turns, **options)
        assert (await RecurrenceLearner(self.store, self.cosines).run()).failures == []
        return {lesson.title: lesson.status for lesson in self.lessons()}

    def lessons(self):
        return self.store.lessons.many(self.store.lessons.ids())
