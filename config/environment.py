"""The environment of a daemon that an agent or a service manager starts, and the agents' further profiles.

A hook has the variables of its agent and its project: another endpoint, another key, another PATH. The daemon serves
all projects, so it gets none of them. It gets what the person had when they ran `reflectd up` or `reflectd setup`.
A service has none of the shell's variables, so it gets the proxies and the key of the last `reflectd service install`.
"""

import os
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct

from reflectd.config.files import write_atomically
from reflectd.config.paths import HOST_VARIABLES, Paths, make_private, named_places
from reflectd.config.tokens import TOKENS

Profiles = Sequence[Mapping[str, str]]  # each has the variables that lead a host to one of its folders

PROFILE_VARIABLES = (*HOST_VARIABLES, "OPENCODE_DB", "PI_CODING_AGENT_SESSION_DIR")
# Without these it would not be the same daemon, or would not find the person's login.
_OWN = ("HOME", "USER", "LOGNAME", "DBUS_SESSION_BUS_ADDRESS", "REFLECT_CONFIG", *TOKENS)
_OWN_PREFIXES = ("REFLECTD_", "XDG_")
# Taken from the agent only until the person's own are known.
_NEEDED = ("PATH", "PYTHONPATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", *PROFILE_VARIABLES)
_NETWORK = (
    *(spelling(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for spelling in (str.lower, str.upper)),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "HF_ENDPOINT", "HF_HOME"),
)
_SET_BY_AGENTS = (
    *("CLAUDECODE", "CODEX_THREAD_ID", "CODEX_SANDBOX", "OPENCODE"),
    *("COPILOT_CLI", "GEMINI_CLI", "PI_CODING_AGENT", "CURSOR_AGENT"),
)


class _Saved(Struct):
    variables: dict[str, str] | None = None
    profiles: list[dict[str, str]] = []
    service: dict[str, str] = {}


def _load(paths: Paths) -> _Saved:
    try:
        return msgspec.json.decode(paths.environment.read_bytes(), type=_Saved)
    except (OSError, msgspec.DecodeError):
        return _Saved()


def _current_values(names: Iterable[str]) -> dict[str, str]:
    given = os.environ | named_places()
    return {name: given[name] for name in names if given.get(name) and given[name].isprintable()}


def is_inside_agent() -> bool:
    return any(map(os.environ.get, _SET_BY_AGENTS))


def remember(paths: Paths, *, replace: bool) -> None:
    """Note this profile, and the person's variables if they are not known yet or are to be replaced."""
    saved = _load(paths)
    if (replace or saved.variables is None) and not is_inside_agent():
        saved.variables = _current_values((*_NEEDED, *_NETWORK))
    if (profile := _current_values(PROFILE_VARIABLES)) not in saved.profiles:
        saved.profiles.append(profile)
    _save(paths, saved)


def forget_profile(paths: Paths, variables: Iterable[str]) -> None:
    """No longer read the folders that these variables name at present."""
    saved, present = _load(paths), _current_values(variables).items()
    # One profile can name the folders of several agents, and the others' are still read.
    left = [{name: value for name, value in each.items() if (name, value) not in present} for each in saved.profiles]
    if left != saved.profiles:
        saved.profiles = [each for index, each in enumerate(left) if each not in left[:index]]
        _save(paths, saved)


def of_service(paths: Paths) -> dict[str, str]:
    return _load(paths).service


def remember_for_service(paths: Paths, given: Mapping[str, str], model_key: str) -> bool:
    """True if anything changed. A key that `given` lacks stays as it was, since few shells have it all the time."""
    saved = _load(paths)
    kept = {name: value for name, value in saved.service.items() if name == model_key}
    wanted = kept | {name: given[name] for name in (*_NETWORK, model_key) if given.get(name)}
    if wanted == saved.service:
        return False
    saved.service = wanted
    _save(paths, saved)
    return True


def _save(paths: Paths, saved: _Saved) -> None:
    make_private(paths.data)
    write_atomically(paths.environment, msgspec.json.encode(saved), mode=0o600)  # a proxy's address may hold a password


def profiles(paths: Paths) -> Profiles:
    return _load(paths).profiles


def with_profiles(environment: Mapping[str, str], further: Profiles) -> list[Mapping[str, str]]:
    plain = {name: value for name, value in environment.items() if name not in PROFILE_VARIABLES}
    return [environment, *({**plain, **profile} for profile in further)]


def clean(paths: Paths, model_key: str) -> dict[str, str]:
    """The environment in which to start the daemon. `model_key` names the variable with the model's API key."""
    own = [name for name in os.environ if name in _OWN or name.startswith(_OWN_PREFIXES)]
    saved = _load(paths).variables
    return (_current_values(_NEEDED) if saved is None else saved) | _current_values([*own, model_key])
