"""Operations on the error log."""

from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.status import BadgeJson, ErrorJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.lessons.queries import Lessons
from reflectd.store.local.error_log import ErrorLog, Severity


@dataclass(frozen=True)
class ErrorOperations:
    _errors: ErrorLog
    _lessons: Lessons
    _pause: Pause
    _bus: EventBus

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.ERRORS_LISTING, self.listing),
            Endpoint(routes.ERRORS_BADGE, self.badge),
            Endpoint(routes.ERRORS_ACKNOWLEDGE, self.acknowledge),
            Endpoint(routes.ERRORS_APPEND, self.append),
        ]

    def listing(self) -> list[ErrorJson]:
        return self._errors.all()

    def badge(self) -> BadgeJson:
        counts = self._lessons.counts()
        return {
            "errors": self._errors.unacknowledged(),
            "lessons": counts.get("active", 0) + counts.get("core", 0),
            "paused": self._pause.is_on,
        }

    def acknowledge(self, errors: tuple[str, ...] = ()) -> int:
        if unknown := set(errors) - {error["id"] for error in self._errors.all()}:
            raise ReflectdError(f"No error has the id {min(unknown)!r}. `reflectd errors` lists them.")
        count = self._errors.acknowledge(errors)
        self._bus.publish("ErrorsAcknowledged", {"count": count})
        return count

    def append(self, message: str, source: str, kind: str, severity: Severity, context: dict[str, object]) -> ErrorJson:
        added = self._errors.append(source, kind, message, severity, context)
        self._bus.publish("ErrorReported", {"id": added})
        return next(error for error in self._errors.all() if error["id"] == added)
