"""The rules extractor: lessons from a conversation, without a model."""

from reflectd.daemon.rules.candidate import RuleCandidate
from reflectd.daemon.rules.extractor import extract
from reflectd.daemon.text.contradiction import contradicts

__all__ = ["RuleCandidate", "contradicts", "extract"]
