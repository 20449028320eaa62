"""Editing, reviewing, importing and exporting lessons, and the policy and the error log."""

from reflectd.daemon.api.operations.errors import ErrorOperations
from reflectd.daemon.api.operations.impact import ImpactOperations
from reflectd.daemon.api.operations.import_export import ExchangeOperations
from reflectd.daemon.api.operations.lessons import LessonOperations
from reflectd.daemon.api.operations.policy import PolicyOperations
from reflectd.daemon.api.operations.review import BulkOperations, ReviewOperations
from reflectd.daemon.import_export.export import Export
from reflectd.daemon.lessons.authoring import Authoring
from reflectd.daemon.lessons.details import LessonDetails
from reflectd.daemon.lessons.presentation import stop_counts_json
from reflectd.daemon.lessons.review import Review
from reflectd.daemon.lessons.undo import UndoHistory
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.usage.impact import count_stops


def attach(services: Services, registry: Registry, matcher: Matcher) -> None:
    store, lookup, presenter = services.store, services.lookup, services.presenter
    review = Review(store, services.conflicts)
    history = UndoHistory(store)
    details = LessonDetails(store, presenter, review, services.settings.guard.mode)
    registry.erasers.append(history.drop_forgotten)
    registry.status.append(lambda: {"review": review.count()})
    registry.status.append(lambda: {"impact": stop_counts_json(count_stops(store.database))})
    registry.operations.extend(
        [
            ImpactOperations(store, lookup),
            LessonOperations(store, lookup, matcher, presenter, Authoring(store, lookup), details),
            ReviewOperations(store.lessons, review, history, lookup, presenter),
            BulkOperations(store.editor, history, lookup, presenter),
            ErrorOperations(store.errors, store.lessons, services.pause, services.bus),
            PolicyOperations(store.policy),
            ExchangeOperations(store, lookup, Export(store, presenter)),
        ]
    )
