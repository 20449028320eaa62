"""Downloading the embedding model from the Hugging Face hub, or from the mirror that HF_ENDPOINT names."""

import hashlib
import io
import logging
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import EntryNotFoundError, RepositoryNotFoundError
from tqdm import tqdm  # type: ignore[import-untyped]

from reflectd.config.embedding import NETWORKS, PINS, TOKENIZER
from reflectd.config.errors import ReflectdError

REACH_TIMEOUT_S = 5.0

Progress = Callable[[int, int], None]


def download(repository: str, directory: Path, progress: Progress) -> None:
    """`directory` holds a model only once both of its files are whole. Other files in it are left alone."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    pin = PINS.get(repository)
    revision = pin.revision if pin else None
    try:
        sizes = _survey_in_time(repository, revision)
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory, prefix=".fetching-") as staging:
            bar = _bar(progress, sum(sizes.values()))
            for name in sizes:
                hf_hub_download(repository, name, revision=revision, local_dir=staging, tqdm_class=bar)
                if pin and _sha256(Path(staging, name)) != pin.sha256.get(name):
                    raise ReflectdError(
                        f"The downloaded {name} of {repository} has the wrong checksum, and was not kept. "
                        "Check HF_ENDPOINT and any proxy, then run `reflectd embed fetch`."
                    )
            _install(Path(staging), directory, list(sizes))
    except ReflectdError:
        raise
    except RepositoryNotFoundError as error:
        raise ReflectdError(f"The hub has no public model {repository!r}. Check core.embed_model_repo.") from error
    except Exception as error:  # those of whichever HTTP library the hub's client uses
        cause = (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
        raise ReflectdError(
            f"Cannot fetch the embedding model {repository}: {cause}. "
            "Check the network and the disk, then run `reflectd embed fetch`."
        ) from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _survey_in_time(repository: str, revision: str | None) -> dict[str, int]:
    """In a thread that can be abandoned, because no timeout of the client covers looking up a name."""
    outcome: Future[dict[str, int]] = Future()

    def work() -> None:
        try:
            outcome.set_result(_survey(repository, revision))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        return outcome.result(REACH_TIMEOUT_S)
    except TimeoutError as error:
        raise TimeoutError(f"the hub gave no answer in {REACH_TIMEOUT_S:g} s") from error


def _survey(repository: str, revision: str | None) -> dict[str, int]:
    """The size of the network's file and of the tokenizer's."""
    for network in NETWORKS:
        try:
            urls = {name: hf_hub_url(repository, name, revision=revision) for name in (network, TOKENIZER)}
            return {name: get_hf_file_metadata(url).size or 0 for name, url in urls.items()}
        except EntryNotFoundError:
            continue
    raise ReflectdError(f"{repository} has no ONNX model with a {TOKENIZER}. Check core.embed_model_repo.")


def _bar(progress: Progress, total: int) -> type[tqdm]:
    done = 0

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *_: object, **__: Any) -> None:
            super().__init__(file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            nonlocal done
            done += int(n or 0)
            progress(min(done, total), total)

    return Bar


def _install(staging: Path, directory: Path, names: list[str]) -> None:
    # Without its tokenizer the folder is no model, so that file goes first and comes last.
    (directory / TOKENIZER).unlink(missing_ok=True)
    for preferred in NETWORKS[: NETWORKS.index(names[0])]:
        (directory / preferred).unlink(missing_ok=True)
    for name in names:
        (directory / name).parent.mkdir(exist_ok=True)
        os.replace(staging / name, directory / name)
