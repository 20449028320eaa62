"""The model's jobs over a real store in this process, and answers for the scripted model to give."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

from reflectd.config.settings import Core, Model, Settings, Sources
from reflectd.daemon.extraction.batch_call import KnownLessons
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.extraction.job import ExtractionRequest, Extractor
from reflectd.daemon.extraction.reflection import Reflector
from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.ingest.episodes import digest
from reflectd.store.store import Store
from tests.support.matching import rig
from tests.support.scripted_model import ScriptedModel, model_at
from tests.support.stores import LEDGER, WEBSHOP, new_store
from tests.support.turns import followed

NOTHING = {"lessons": []}


def lesson(title, quote, **fields):
    return {"title": title, "quote": quote, "confidence": 0.9, **fields}


def lessons(*found):
    return {"lessons": list(found)}


@dataclass
class Bench:
    store: Store
    server: ScriptedModel
    extractor: Extractor
    reflector: Reflector

    def episode(self, conversation, person="", *, agent="", output="", project=WEBSHOP, at=None):
        at = at or self.store.clock()
        turns = [Turn(Role.PERSON, person, at), Turn(Role.COMMAND, "make", at, output, 1), Turn(Role.AGENT, agent, at)]
        for each in digest(followed(turn for turn, text in zip(turns, (person, output, agent), strict=True) if text)):
            self.store.episodes.add(conversation, "codex", project, at, at, each.text)

    async def extract(self, *replies, **order):
        self.server.replies += replies
        return await self.extractor.run(ExtractionRequest(**{"on_command": True} | order))

    async def reflect(self, *replies, **options):
        self.server.replies += replies
        return await self.reflector.run(**{"on_command": True} | options)

    def lessons(self):
        return self.store.lessons.many(self.store.lessons.ids())

    def statuses(self):
        return {each.title: each.status for each in self.lessons()}

    def texts(self):
        return [request.text for request in self.server.requests]


@asynccontextmanager
async def bench(home, *, excluded=(), model=None, depth="full", **core):
    store = new_store()
    store.projects.register(WEBSHOP, "webshop")
    store.projects.register(LEDGER, "ledger")
    eligibility = Eligibility(store, Settings(sources=Sources(excluded)), home)
    with ScriptedModel(otherwise=NOTHING) as server:
        async with rig(store, home) as matching:
            asked = model_at(server, store, timeout_s=core.get("run_timeout_s", 60), **model or {})
            extractor = Extractor(
                store,
                Settings(core=Core(**core), model=Model(depth=depth)),
                asked,
                KnownLessons(store, matching.matcher),
                eligibility,
            )
            yield Bench(store, server, extractor, Reflector(store, asked, eligibility))
    store.close()
