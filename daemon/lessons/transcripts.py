"""Finding, on this machine, the conversations that a lesson came from."""

import os
import shlex

from reflectd.config.replies.lessons import TranscriptJson
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store


def transcripts_of(store: Store, lesson: Lesson) -> dict[str, TranscriptJson]:
    """The host, path and resume command of each source whose file still exists, by the source's id."""
    found: dict[str, TranscriptJson] = {}
    for source in lesson.content.sources:
        conversation = decoded(store.reading.header(source.id), Conversation)
        if conversation and os.path.exists(conversation.path):
            host = conversation.layout.host
            resume = shlex.join(ADAPTERS[host].resume_command(conversation.id))
            # Some agents look for a conversation only among those of the present directory.
            enter = f"cd {shlex.quote(conversation.directory)} && " if os.path.isdir(conversation.directory) else ""
            found[source.id] = {"host": host, "path": conversation.path, "resume": enter + resume}
    return found
