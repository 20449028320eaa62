"""Which agents are on this machine. `status` imports this, so it stays light and parses nothing."""

import os
import re

from reflectd.config.hosts import HOSTS
from reflectd.config.paths import Paths, locate

NAMES = {host.id: host.name for host in HOSTS.values()}


def _is_on_path(command: str) -> bool:
    places = (os.path.join(directory, command) for directory in os.get_exec_path())
    return any(os.path.isfile(place) and os.access(place, os.X_OK) for place in places)


def installed(paths: Paths) -> list[str]:
    return [
        host.id
        for host in HOSTS.values()
        if _is_on_path(host.executable) or any(os.path.exists(locate(sign, paths.home)) for sign in host.signs)
    ]


def looks_wired(host: str, paths: Paths) -> bool:
    """A glance at the part that injects lessons. `doctor` checks all of the wiring."""
    try:
        content = paths.hooks_file(HOSTS[host]).read_bytes()
    except OSError:
        return False
    is_plugin = not HOSTS[host].hook_events
    return is_plugin or bool(re.search(rf"reflectd\S* hook {host}".encode(), content))


def unwired(paths: Paths) -> list[str]:
    return [host for host in installed(paths) if not looks_wired(host, paths)]


def named(hosts: list[str]) -> str:
    """As in "OpenCode, Claude Code and Codex"."""
    *first, last = (NAMES[host] for host in hosts)
    return f"{', '.join(first)} and {last}" if first else last
