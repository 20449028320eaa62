"""Operations on the error sink."""

from dataclasses import dataclass
from typing import Any

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.store.days import iso_time
from reflectd.store.local.error_log import Severity
from reflectd.store.store import Store


@dataclass(frozen=True)
class ErrorOperations:
    _store: Store
    _bus: EventBus

    def listing(self) -> list[Json]:
        return [
            {
                "id": error.id,
                "ts": iso_time(error.at),
                "severity": error.severity,
                "source": error.source,
                "kind": error.kind,
                "message": error.message,
                "context": error.context,
                "count": error.count,
                "acked": error.acked,
            }
            for error in self._store.errors.all()
        ]

    def badge(self) -> Json:
        counts = self._store.lessons.counts()
        return {
            "errors": self._store.errors.unacknowledged(),
            "lessons": counts.get("active", 0) + counts.get("core", 0),
        }

    def acknowledge(self, errors: tuple[str, ...] = ()) -> int:
        if unknown := set(errors) - {error.id for error in self._store.errors.all()}:
            raise ReflectdError(f"No error has the id {min(unknown)!r}. `reflectd errors` lists them.")
        count = self._store.errors.acknowledge(errors)
        self._bus.publish("ErrorsAcknowledged", {"count": count})
        return count

    def append(self, message: str, source: str, kind: str, severity: Severity, context: dict[str, Any]) -> Json:
        added = self._store.errors.append(source, kind, message, severity, context)
        self._bus.publish("ErrorReported", {"id": added})
        return next(error for error in self.listing() if error["id"] == added)
