"""Turning exceptions into messages for the person, and recording them in the store's error log."""

import logging
from collections.abc import Callable

import apsw

from reflectd.config.errors import ReflectdError
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.store.db.database import DamagedDatabase, DisplacedDatabase, explain
from reflectd.store.local.error_log import Severity
from reflectd.store.store import Store

logger = logging.getLogger(__name__)


class ErrorReporter:
    def __init__(self, store: Store, bus: EventBus | None = None, on_damage: Callable[[], None] = lambda: None) -> None:
        self._on_damage = on_damage
        self._bus = bus or EventBus(store.clock)
        self._store = store

    def report(self, source: str, kind: str, message: str, severity: Severity = "error") -> None:
        """Log and record an error. A database that cannot be written does not make this raise."""
        logger.warning("%s: %s", source, message)
        try:
            self._bus.publish("ErrorReported", {"id": self._store.errors.append(source, kind, message, severity)})
        except (apsw.Error, DisplacedDatabase) as error:
            logger.error("the error sink cannot be written: %s", error)

    def describe(self, error: Exception) -> str:
        """The message to show for an exception. If it reveals a damaged database, this also starts the recovery."""
        path = self._store.database.path
        if isinstance(error, apsw.Error) and not isinstance(error, apsw.SQLError | apsw.ConstraintError):
            error = explain(error, path)
        if isinstance(error, DamagedDatabase) and error.path == path:
            self._on_damage()
            return f"The database {path} is damaged, and is being set aside and filled afresh. Try again."
        if isinstance(error, ReflectdError):
            return str(error)
        if isinstance(error, OSError) and error.filename:
            return f"Cannot use {error.filename}: {error.strerror}. Check its permissions and the free space."
        logger.error("unexpected failure", exc_info=error)
        return f"reflectd has a fault ({type(error).__name__}: {error}). The daemon's log has the details."

    def report_exception(self, source: str, error: Exception) -> str:
        message = self.describe(error)
        self.report(source, type(error).__name__, message)
        return message
