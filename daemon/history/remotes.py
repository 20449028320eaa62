"""Normalising git remotes, so that the ssh, https and aliased addresses of one repository compare equal."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from urllib.parse import unquote, urlsplit

from reflectd.config.paths import expand_home

MAX_INCLUDE_DEPTH = 4

_SCP_ADDRESS = re.compile(r"(?:.*@)?(?P<host>[^@/:\s]+):(?P<path>[^@]+)")
_SSH_SETTING = re.compile(r"^[ \t]*(\w+)[ \t=]+([^#\n]*)", re.MULTILINE)
# Forges whose ssh and https addresses differ by more than the scheme.
_FORGE_FORMS = (
    (r"^(?:www|ssh|altssh)\.(github\.com|gitlab\.com|bitbucket\.org)/", r"\1/"),
    (r"^(?:ssh\.dev\.azure|vs-ssh\.visualstudio)\.com/v3/([^/]+/[^/]+)/", r"dev.azure.com/\1/_git/"),
    (r"^([^./]+)\.visualstudio\.com/(?:defaultcollection/)?", r"dev.azure.com/\1/"),
    (r"^(dev\.azure\.com/[^/]+)/_git/([^/]+)$", r"\1/\2/_git/\2"),
    (r"^([^/]+)/scm/([^/]+/[^/]+)$", r"\1/\2"),  # Bitbucket Data Center
)


def normalise_remote(url: str) -> str | None:
    """`host/owner/repo` without credentials, port or `.git`; None for a local path or nonsense."""
    url = url.strip()
    if "://" in url:
        # A password may hold characters that end the authority, so cut at the last `@` first.
        try:
            parts = urlsplit("//" + url.partition("://")[2].rpartition("@")[2])
        except ValueError:
            return None
        host, path = (None if url.startswith("file:") else parts.hostname), parts.path
    elif address := _SCP_ADDRESS.fullmatch(url):
        host, path = address["host"], address["path"]
    else:
        return None
    path = path.strip("/").removesuffix(".git")
    return f"{host.lower()}/{path}" if host and path else None


def canonical_forms(remote: str, home: Path | None) -> list[str]:
    """The canonical forms of a remote that differ from it. With `home`, aliases in its ssh config are resolved."""
    host, _, path = remote.partition("/")
    real = _ssh_host_name(host, home) if home else host
    forms = (_canonical(f"{each}/{path}") for each in (real, host))
    return [form for form in dict.fromkeys(forms) if form != remote]


def _canonical(remote: str) -> str:
    usual = unquote(remote).lower().removesuffix(".git")
    for form, replacement in _FORGE_FORMS:
        usual = re.sub(form, replacement, usual)
    return usual


def _ssh_host_name(alias: str, home: Path) -> str:
    """The host behind an ssh alias. The config is parsed here, since `ssh -G` would run its `Match exec` commands."""
    applies = True
    for key, values in _ssh_settings(home / ".ssh/config", home):
        if key in ("host", "match"):
            matching = [each for each in values if key == "host" and fnmatchcase(alias, each.lower().lstrip("!"))]
            applies = bool(matching) and not any(each.startswith("!") for each in matching)
        elif key == "hostname" and applies and values:
            return values[0].replace("%h", alias)
    return alias


def _ssh_settings(file: Path, home: Path, depth: int = 0) -> Iterator[tuple[str, list[str]]]:
    with suppress(OSError, ValueError):
        for key, text in _SSH_SETTING.findall(file.read_text("utf-8-sig", "replace")):
            values = text.replace('"', " ").split()
            yield key.lower(), values
            for name in values if key.lower() == "include" and depth < MAX_INCLUDE_DEPTH else ():
                for included in sorted(glob(str(home / ".ssh" / expand_home(name, home)))):
                    yield from _ssh_settings(Path(included), home, depth + 1)
