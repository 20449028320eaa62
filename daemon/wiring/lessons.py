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
    store, scopes, presenter = services.store, services.scopes, services.presenter
    review = Review(store, services.conflicts)
    history = UndoHistory(store)
    registry.erasers.append(history.drop_forgotten)
    registry.status["review"] = review.count
    registry.status["impact"] = lambda: count_stops(store.database)._asdict()
    registry.operations.update(
        impact=ImpactOperations(store, scopes),
        lessons=LessonOperations(store, scopes, matcher, presenter, services.settings.guard.mode),
        review=ReviewOperations(store, review, history, scopes, presenter),
        bulk=BulkOperations(store, history, scopes, presenter),
        errors=ErrorOperations(store, services.bus),
        policy=PolicyOperations(store.policy),
        exchange=ExchangeOperations(store, scopes, presenter),
    )
