"""The table that the benchmarks fill. Each benchmark module has `rows(work: Path) -> Iterator[Row]`."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path

HEADER = "| Measure | Result | Target | |\n|---|---|---|---|"


class Gap(Exception):
    """Something that a measurement needs is not to be had here. The message says what, and how to get it."""


@dataclass(frozen=True)
class Row:
    name: str
    measured: str
    target: str = ""
    is_met: bool | None = None  # None where there is no target, or nothing was measured

    @classmethod
    def gap(cls, name, reason, target=""):
        return cls(name, f"not measured: {reason}", target)

    def __str__(self):
        verdict = {True: "met", False: "**missed**", None: ""}[self.is_met]
        return f"| {self.name} | {self.measured} | {self.target} | {verdict} |"


def hardware():
    described = Path("/proc/cpuinfo")
    lines = described.read_text().splitlines() if described.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}; load {os.getloadavg()[0]:.1f} at the start"
    )
