"""Reading an agent's `rate_lessons` calls from a transcript."""

import msgspec
from msgspec import Raw, Struct

from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.history.decoding import decode, text_of

# Matched as a suffix, since each host prefixes the MCP server's name in its own way.
TOOL = "rate_lessons"


class Verdicts(Struct, frozen=True):
    useful: list[str] | None = None
    not_useful: list[str] | None = None


VERDICTS = msgspec.json.Decoder(Verdicts)


def verdict_turn(tool: str | None, arguments: Raw, at: float) -> Turn | None:
    if not (tool and tool.endswith(TOOL)):
        return None
    # Codex stores the arguments of a plain function call as a string.
    verdicts = decode(VERDICTS, arguments) or decode(VERDICTS, text_of(arguments).encode())
    return Turn(Role.VERDICT, msgspec.json.encode(verdicts).decode(), at) if verdicts else None
