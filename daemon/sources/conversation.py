"""One shape for the conversations of every host."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    PERSON = "person"  # a prompt that the person submitted
    FEEDBACK = "feedback"  # the person's words inside a tool rejection; not a turn of their own
    AGENT = "agent"  # the model's prose, without its reasoning
    COMMAND = "command"  # a shell command that the model ran


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    text: str  # for a command, the command line without a shell wrapper
    at: float  # Unix seconds
    output: str = ""
    exit_code: int | None = None  # None when the host did not record it
