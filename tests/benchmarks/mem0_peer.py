"""mem0's search over the same lessons, in an environment and a home of its own, with telemetry off."""

import json
import os
import subprocess
import venv
from pathlib import Path

from tests.benchmarks.dataset import LESSONS, cached, texts
from tests.benchmarks.table import Gap

VERSION = "2.2.1"
PACKAGES = (f"mem0ai=={VERSION}", "fastembed<1", "tokenizers<1")
DRIVER = Path(__file__).with_name("mem0_driver.py")
NO_NETWORK = ("unshare", "--map-current-user", "--net")
_FOR_DOWNLOADS = ("HF_ENDPOINT", "HF_HUB_", "SSL_CERT_", "REQUESTS_CA_", "HTTPS_PROXY")


def search_seconds(work, queries):
    folder = work / "mem0"
    _install(folder)
    with cached(folder / "store") as partial:
        if partial:
            _offline(folder, "fill", partial, ["\n".join(wording) for wording in texts(LESSONS)])
    return json.loads(_offline(folder, "search", folder / "store", queries))


def _install(folder):
    if not (done := folder / "installed").exists():
        venv.create(folder / "venv", symlinks=True, with_pip=True)
        _run([folder / "venv/bin/pip", "install", "--quiet", *PACKAGES], os.environ)
        downloading = {name: value for name, value in os.environ.items() if name.startswith(_FOR_DOWNLOADS)}
        _run([folder / "venv/bin/python", "-P", DRIVER, "fetch"], _environment(folder) | downloading)
        done.touch()


def _offline(folder, action, store, lines):
    command = [*NO_NETWORK, folder / "venv/bin/python", "-P", DRIVER, action, store]
    return _run(command, _environment(folder) | {"HF_HUB_OFFLINE": "1"}, json.dumps(lines))


def _environment(folder):
    return {
        "HOME": str(folder / "home"),
        "PATH": os.environ["PATH"],
        "FASTEMBED_CACHE_PATH": str(folder / "models"),
        "MEM0_TELEMETRY": "False",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }


def _run(command, environment, stdin=""):
    try:
        return subprocess.run(command, env=environment, input=stdin, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError as error:
        raise Gap(f"mem0 needs {error.filename}") from error
    except subprocess.CalledProcessError as error:
        raise Gap(f"mem0 failed: {(error.stderr.strip().splitlines() or [error])[-1]}") from error
