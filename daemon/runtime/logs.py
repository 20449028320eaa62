"""The daemon's rotating log. It holds ids and counts, never a lesson's text."""

import logging
import sys
import time
from logging.handlers import RotatingFileHandler
from pathlib import Path

from reflectd.store.redaction import redact

MAX_BYTES = 1 << 20
KEPT_FILES = 3


class _Formatter(logging.Formatter):
    @staticmethod
    def converter(seconds: float | None) -> time.struct_time:
        return time.gmtime(seconds)

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def start_logging(file: Path, *, to_stderr: bool) -> None:
    handlers: list[logging.Handler] = [RotatingFileHandler(file, "a", MAX_BYTES, KEPT_FILES, encoding="utf-8")]
    if to_stderr:
        handlers.append(logging.StreamHandler(sys.stderr))
    for handler in handlers:
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
    logging.basicConfig(level=logging.WARNING, handlers=handlers, force=True)
    logging.getLogger("reflectd").setLevel(logging.INFO)
    # A full disk must not make every log line a traceback.
    logging.raiseExceptions = False
