"""Where the local embedding model lies. The command that fetches it and the daemon that loads it both ask here."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from reflectd.config.paths import Paths
from reflectd.config.settings import Core

TOKENIZER = "tokenizer.json"
# In order of preference: 8-bit weights need a quarter of the memory.
NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
INSTALL_EXTRA = (
    "Install reflectd with its `embed` extra, as in `pip install 'reflectd[embed]'`. "
    "On an Intel Mac that needs Python 3.13 or older."
)


@dataclass(frozen=True)
class Pin:
    revision: str
    sha256: dict[str, str]  # of each file


# The thresholds for a match were measured with these files, and a changed network would run in the daemon.
PINS = {
    "Xenova/all-MiniLM-L6-v2": Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        {
            NETWORKS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
            TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        },
    )
}


@dataclass(frozen=True)
class Bundle:
    tokenizer: Path
    network: Path


def has_extra() -> bool:
    return all(map(find_spec, ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")))


def model_directory(paths: Paths, settings: Core) -> Path:
    """A relative `embed_model_dir` is in the data directory."""
    if settings.embed_model_dir:
        return paths.data / os.path.expanduser(settings.embed_model_dir)
    return paths.cache / "models" / re.sub(r"[^\w-]+", "--", settings.embed_model_repo)


def find_bundle(directory: Path) -> Bundle | None:
    network = next(filter(os.path.isfile, (directory / name for name in NETWORKS)), None)
    return Bundle(directory / TOKENIZER, network) if network and os.path.isfile(directory / TOKENIZER) else None
