"""Run benchmarks, and print their rows as a Markdown table. See docs/performance.md."""

import argparse
import importlib
import os
from pathlib import Path

from tests.benchmarks.table import HEADER, Gap, Row, hardware

USUAL = ("serving", "startup", "guard", "syncing", "history", "footprint", "dashboard")
LONG = ("soak", "scale", "crowd", "writing")


def main():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument(
        "modules", nargs="*", default=USUAL, help=f"by default {' '.join(USUAL)}; the long ones are {' '.join(LONG)}"
    )
    parser.add_argument("--work", type=Path, default=cache / "reflectd-bench", help="keeps data and peers between runs")
    arguments = parser.parse_args()
    modules = {name: importlib.import_module(f"tests.benchmarks.{name}") for name in arguments.modules}
    arguments.work.mkdir(parents=True, exist_ok=True)
    print(f"{hardware()}\n\n{HEADER}", flush=True)
    for name, module in modules.items():
        try:
            for row in module.rows(arguments.work.resolve()):
                print(row, flush=True)
        except Gap as reason:
            print(Row.gap(name, reason), flush=True)


if __name__ == "__main__":
    main()
