"""What a person does with lessons, projects and the policy."""

from reflectd.daemon.api.errors import ErrorOperations
from reflectd.daemon.api.lessons import LessonOperations
from reflectd.daemon.api.policy import PolicyOperations
from reflectd.daemon.api.projects import ProjectOperations
from reflectd.daemon.api.review import ReviewOperations
from reflectd.daemon.recall.matching.matcher import Matcher
from reflectd.daemon.review import Review
from reflectd.daemon.wiring.parts import Plugs, Services


def attach(services: Services, plugs: Plugs, matcher: Matcher) -> None:
    store, scopes, presenter = services.store, services.scopes, services.presenter
    review = Review(store)
    plugs.status["review"] = review.count
    plugs.operations.update(
        lessons=LessonOperations(store, scopes, matcher, presenter),
        review=ReviewOperations(store, review, scopes, presenter),
        projects=ProjectOperations(store, scopes),
        errors=ErrorOperations(store),
        policy=PolicyOperations(store.policy),
    )
