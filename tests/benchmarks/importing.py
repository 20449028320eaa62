"""How long a large import and export take, and how long another request waits meanwhile.

python -m tests.benchmarks.importing [NOTES]
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from reflectd.cli.client.rpc import request
from tests.support.exchange import write
from tests.support.machines import Machine

NOTE = (
    "---\ntitle: Restart worker {n} after a deploy\ntags: [deploy]\nscope: p{project}\ncreated: 2026-03-24\n---\n{body}"
)
BODY = "It keeps the old code in memory, and jobs then fail in ways that look like bad data. " * 6


def measure(machine, socket, *command):
    started, waits = time.monotonic(), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(machine.run, *command)
        while not running.done():
            asked = time.monotonic()
            request("process/hello", {}, None, socket=socket)
            waits.append(1000 * (time.monotonic() - asked))
            time.sleep(0.05)
    took, median = time.monotonic() - started, statistics.median(waits)
    print(
        f"{took:5.1f} s; waits: median {median:.0f} ms, longest {max(waits):.0f} ms. {running.result().stdout}", end=""
    )


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for n in range(count):
            write(root / f"notes/{n}.md", NOTE.format(n=n, project=n % 20, body=BODY))
            write(root / f"notes/{n}.entities.yaml", f"entities:\n- name: worker {n}\n")
        machine = Machine(root, "laptop")
        machine.run("list")
        try:
            socket = machine.json("status")["socket"]
            measure(machine, socket, "import", root / "notes")
            measure(machine, socket, "import", root / "notes")
            measure(machine, socket, "export", root / "out.jsonl")
            measure(machine, socket, "export", root / "out", "--format", "markdown")
        finally:
            machine.run("down")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
