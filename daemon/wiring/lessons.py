"""What a person does with lessons and the policy."""

from reflectd.daemon.api.operations.bulk import BulkOperations
from reflectd.daemon.api.operations.errors import ErrorOperations
from reflectd.daemon.api.operations.impact import ImpactOperations
from reflectd.daemon.api.operations.import_export import ExchangeOperations
from reflectd.daemon.api.operations.lessons import LessonOperations
from reflectd.daemon.api.operations.policy import PolicyOperations
from reflectd.daemon.api.operations.review import ReviewOperations
from reflectd.daemon.lessons.review import Review
from reflectd.daemon.lessons.undo import UndoHistory
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.usage.impact import count_stops


def attach(services: Services, registry: Registry, matcher: Matcher) -> None:
    store, lookup, presenter = services.store, services.lookup, services.presenter
    review = Review(store, services.conflicts)
    history = UndoHistory(store)
    registry.erasers.append(history.drop_forgotten)
    registry.status["review"] = review.count
    registry.status["impact"] = lambda: count_stops(store.database)._asdict()
    registry.operations.update(
        impact=ImpactOperations(store, lookup),
        lessons=LessonOperations(store, lookup, matcher, presenter, services.settings.guard.mode),
        review=ReviewOperations(store, review, history, lookup, presenter),
        bulk=BulkOperations(store, history, lookup, presenter),
        errors=ErrorOperations(store, services.bus),
        policy=PolicyOperations(store.policy),
        exchange=ExchangeOperations(store, lookup, presenter),
    )
