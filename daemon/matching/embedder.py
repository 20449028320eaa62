"""What turns text into vectors, and choosing one. Importing this needs none of the `embed` extra."""

from asyncio import Future
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias

from reflectd.config import embedding
from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Core

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float32]"


class Refused(ReflectdError):
    """The embedder rejected these texts, and may accept others."""


class Embedder(Protocol):
    name: str  # changes whenever its vectors would
    deadline_s: float  # how long a prompt waits for it

    def reads(self, text: str) -> bool:
        """Whether its vector for this text would mean anything."""

    def embed(self, texts: Sequence[str], *, urgent: bool = False) -> Future[Floats]:
        """Starts at once, and gives one row for each text. Urgent work never queues behind other work."""

    async def close(self) -> None: ...


def is_configured(settings: Core, directory: Path) -> bool:
    """False when keywords are all that was asked for, which is no failure."""
    if settings.embed_url:
        return True
    return embedding.find_bundle(directory) is not None and embedding.has_extra()


def open_embedder(settings: Core, directory: Path) -> Embedder:
    """Slow, so call it from a thread."""
    if not embedding.has_extra():
        raise ReflectdError(f"Matching by meaning needs packages that are missing. {embedding.INSTALL_EXTRA}")
    if settings.embed_url:
        from reflectd.daemon.matching.remote_embedder import RemoteEmbedder

        return RemoteEmbedder(settings.embed_url, settings.embed_model)
    from reflectd.daemon.matching.local_embedder import LocalEmbedder

    return LocalEmbedder(directory, settings.embed_model)
