"""What a person does with lessons, projects and the policy."""

from reflectd.daemon.api.operations.errors import ErrorOperations
from reflectd.daemon.api.operations.import_export import ExchangeOperations
from reflectd.daemon.api.operations.lessons import LessonOperations
from reflectd.daemon.api.operations.policy import PolicyOperations
from reflectd.daemon.api.operations.projects import ProjectOperations
from reflectd.daemon.api.operations.review import ReviewOperations
from reflectd.daemon.lessons.review import Review
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.wiring.context import Registry, Services


def attach(services: Services, registry: Registry, matcher: Matcher) -> None:
    store, scopes, presenter = services.store, services.scopes, services.presenter
    review = Review(store, services.conflicts)
    registry.status["review"] = review.count
    registry.operations.update(
        lessons=LessonOperations(store, scopes, matcher, presenter),
        review=ReviewOperations(store, review, scopes, presenter),
        projects=ProjectOperations(store, scopes),
        errors=ErrorOperations(store),
        policy=PolicyOperations(store.policy),
        exchange=ExchangeOperations(store, scopes, presenter),
    )
