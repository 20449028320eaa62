"""Which agents are on this machine. `status` imports this, so it stays light and parses nothing."""

import os
import re
from pathlib import Path

from reflectd.config.hosts import HOSTS, Host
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


def looks_connected(host: str, paths: Paths) -> bool:
    """A glance at the part that injects lessons. `doctor` checks every part."""
    try:
        content = paths.hooks_file(HOSTS[host]).read_bytes()
    except OSError:
        return False
    is_plugin = not HOSTS[host].hook_events
    return is_plugin or bool(re.search(rf"reflectd\S* hook {host}".encode(), content))


def unconnected(paths: Paths) -> list[str]:
    return [host for host in installed(paths) if not looks_connected(host, paths)]


def unread_profiles(paths: Paths) -> list[tuple[Host, Path]]:
    """Folders such as ~/.claude-work that hold history, and that neither `up` nor `setup` was run with."""
    from reflectd.config import environment

    known = environment.with_profiles(os.environ, environment.profiles(paths))
    return [
        (host, folder)
        for host in HOSTS.values()
        for folder in (sorted(paths.home.glob(f"{host.folder[1]}*")) if host.history_folder else ())
        if os.path.isdir(folder / host.history_folder)
        and not any(
            os.path.realpath(locate(host.folder, paths.home, each)) == os.path.realpath(folder) for each in known
        )
    ]


def named(hosts: list[str]) -> str:
    """As in "OpenCode, Claude Code and Codex"."""
    *first, last = (NAMES[host] for host in hosts)
    return f"{', '.join(first)} and {last}" if first else last
