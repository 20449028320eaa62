"""Writes the sample database of the current format. Run it once, just before that format is first released.

python -m tests.support.released
"""

import json
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from reflectd.daemon.recurrence.sightings import sightings as sightings_in
from reflectd.store.days import day_of
from reflectd.store.db.migrations import SCRIPTS
from reflectd.store.local.job_runs import RunOutcome
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft, Entity, Relation, Trigger
from reflectd.store.model.events import Action
from reflectd.sync.protocol.group import Group
from tests.support.mesh import START, Network, Node
from tests.support.stores import LEDGER, WEBSHOP, learned, new_store
from tests.support.turns import followed, person

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
OWNER = Identity(Ed25519PrivateKey.from_private_bytes(bytes(range(32))))
READ_AT = START + 12 * 86_400


def facts(store):
    """What must still be there, in terms that no migration has a reason to change."""
    store.strengths.settle()
    lessons = store.lessons.many(sorted(store.lessons.ids()))
    return {
        "digest": store.log.digest(),
        "devices": sorted(device.name for device in Group(store.log, "laptop").membership.authors.values()),
        "useful_bonus": store.policy.get().useful_bonus,
        "episodes": [episode.text for episode in store.episodes.after(0, 10)],
        **({"sightings": sightings} if (sightings := store.database.column("SELECT detail FROM sightings")) else {}),
        "errors": [error["message"] for error in store.errors.all()],
        "runs": [run.job for run in store.runs.recent(10)],
        "lessons": [
            {
                "id": lesson.id,
                "title": lesson.title,
                "body": lesson.body,
                "project": lesson.project and store.projects.name(lesson.project),
                "status": lesson.status,
                "strength": lesson.strength,
                "tags": list(lesson.content.tags),
                "mark": lesson.content.mark,
                "quotes": [source.quote for source in lesson.content.sources],
                "entities": [entity.name for entity in lesson.content.entities],
                "clashes": sorted(lesson.content.clashes),
                **({"triggers": [each.program for each in lesson.content.triggers]} if lesson.content.triggers else {}),
                "edits": len(store.lessons.history(lesson.id)[1]),
                "events": len(store.lessons.uses(lesson.survivor)),
            }
            for lesson in lessons
        ],
    }


def use(store, peer, network):
    """One of everything that can be stored."""
    store.projects.register(WEBSHOP, "webshop")
    store.projects.register(LEDGER, "old-webshop")
    titles = ["Use pnpm", "Pnpm only", "Use npm", "Rejected", "Forgotten", "Archived", "部署之前先备份"]
    kept, merged, old, rejected, forgotten, archived, clashing = (
        store.upserter.learn(learned(title, conversation=title, project=LEDGER)).id for title in titles
    )
    store.upserter.learn(
        learned("Proposed", state="proposed", hold="weak", triggers=(Trigger("npm", "E404", "pnpm", "x"),))
    )
    graph = {"entities": (Entity("Tokio", "technology"),), "relations": (Relation("Tokio", "panic", "causes"),)}
    store.editor.mark(
        store.upserter.learn(Draft("Never nest runtimes", "It panics.", tags=("rust",), **graph)).id, "pin"
    )
    network.settle()
    peer.editor.edit(clashing, body="On the desktop.")
    store.editor.edit(clashing, body="On the laptop.")
    store.editor.merge(merged, kept)
    store.editor.supersede(old, kept)
    store.editor.reject(rejected)
    store.erasure.forget([forgotten])
    store.projects.alias(LEDGER, WEBSHOP)
    store.policy.set({"useful_bonus": 12})
    for conversation in "abc":
        peer.usage.record([(kept, Action.USEFUL), (archived, Action.NOT_USEFUL)], conversation, WEBSHOP)
    peer.usage.seal(day_of(START))
    network.settle()


def write():
    network, laptop, desktop = Network(), Node("laptop", OWNER), Node("desktop")
    network.join(laptop, desktop)
    use(laptop.store, desktop.store, network)
    path = RELEASED / f"format-{len(SCRIPTS)}.db"
    RELEASED.mkdir(exist_ok=True)
    path.touch(exist_ok=False)
    store = new_store(lambda: READ_AT, path, OWNER)
    Group(store.log, "laptop").admit(laptop.records())
    store.usage.mark_active(WEBSHOP)
    episode = store.episodes.add("Use pnpm", "codex", WEBSHOP, START, START, "[person]\n| Use pnpm")
    store.sightings.add(episode, sightings_in(followed([person("Always use pnpm", START)])))
    store.errors.append("run", "job_failed", "A source could not be read.")
    store.runs.finish(store.runs.start("run"), RunOutcome.OK, {"learned": 1})
    path.with_suffix(".json").write_text(json.dumps(facts(store), indent=1, ensure_ascii=False) + "\n")
    store.close()


if __name__ == "__main__":
    write()
