"""The rules extractor: lessons from a conversation, without a model."""

from reflectd.daemon.learning.rules.contradiction import contradicts
from reflectd.daemon.learning.rules.extraction import extract
from reflectd.daemon.learning.rules.finding import Finding

__all__ = ["Finding", "contradicts", "extract"]
