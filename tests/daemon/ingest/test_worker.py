"""Each run over the history starts a worker, so whatever the worker imports is paid for every time."""

import subprocess
import sys


def test_the_worker_starts_without_an_event_loop_or_the_store():
    script = "import sys, reflectd.daemon.ingest.worker; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) & {"asyncio", "cryptography", "reflectd.daemon.lessons", "reflectd.store.store"} == set()
