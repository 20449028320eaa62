"""How much the lessons are used, and how they are judged."""

import asyncio
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from reflectd.config import routes
from reflectd.config.replies.usage import StatsJson, TallyJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.store.days import day_of, iso_day
from reflectd.store.db.database import Database
from reflectd.store.model.events import Action
from reflectd.store.store import Store
from reflectd.store.usage.statistics import Statistics, Tally, count_usage

CHARACTERS_PER_TOKEN = 4  # an estimate: each model has its own tokenizer


@dataclass(frozen=True)
class StatsOperations:
    _store: Store
    _shared: SharedTier
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.STATS_SHOW, self.show)]

    async def show(self, days: Annotated[int, Meta(ge=1)] = 30) -> StatsJson:
        today = day_of(self._store.clock())
        found = await asyncio.to_thread(_count, self._store.database.path, today - days + 1, today)
        names = self._store.projects.name
        return {
            "days": days,
            **_tally(found.total),
            "tokens_injected": -(-found.characters_injected // CHARACTERS_PER_TOKEN),
            "matches": {
                "calls": found.matches,
                "with_lessons": found.matches_with_lessons,
                "degraded": found.degraded_matches,
                "over_floor": found.lessons_over_floor,
            },
            "shared": [entry.lesson for entry in self._shared.current().members],
            "projects": [
                {"id": project or None, "name": names(project) if project else None, **_tally(tally)}
                for project, tally in _busiest_first(found.by_project)
            ],
            "devices": [
                {"id": device, "name": self._presenter.device(device), **_tally(tally)}
                for device, tally in _busiest_first(found.by_device)
            ],
            "by_day": [{"day": iso_day(day), **_tally(tally)} for day, tally in sorted(found.by_day.items())],
        }


def _count(database: Path, first_day: int, last_day: int) -> Statistics:
    with closing(Database.open_reader(database)) as reader:
        return count_usage(reader, first_day, last_day)


def _busiest_first(tallies: dict[str, Tally]) -> list[tuple[str, Tally]]:
    return sorted(tallies.items(), key=lambda item: (-item[1].actions.total(), item[0]))


def _tally(tally: Tally) -> TallyJson:
    actions = tally.actions
    retrievals, injections = actions[Action.RETRIEVE], actions[Action.INJECT]
    return {
        "injections": injections,
        "retrievals": retrievals,
        "verdicts": actions[Action.USEFUL] + actions[Action.NOT_USEFUL],
        "useful": actions[Action.USEFUL],
        "not_useful": actions[Action.NOT_USEFUL],
        "coverage": round(tally.read_and_judged / retrievals, 3) if retrievals else None,
        "injection_coverage": round(tally.injected_and_judged / injections, 3) if injections else None,
        "reoccurrences": actions[Action.LEARNED],
    }
