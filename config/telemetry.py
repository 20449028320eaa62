"""Keeping the embedding libraries from reporting to their makers."""

import os


def silence_telemetry() -> None:
    """Before they load. onnxruntime's own switch comes too late: by then it has a device id and an uploader."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
