"""What `setup --remote` and `doctor` do about another daemon's port."""

import os

from reflectd.cli.agents.remote import Port
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths, make_private
from reflectd.config.tokens import TOKENS, WRITE_TOKEN, store_tokens

TRIAL_S = 5.0


def keep_tokens(paths: Paths) -> None:
    """In a private file, and not in the agents' settings, which people share."""
    if given := {name: os.environ[name].strip() for name in TOKENS if os.environ.get(name)}:
        make_private(paths.data)
        store_tokens(paths.tokens, given)


def port_problem(url: str) -> str | None:
    try:
        port = Port(url)
        status, reply = port.post("/match", b'{"query": "reflectd"}', "/", TRIAL_S)
    except ReflectdError as error:
        return str(error)
    if status == 401:
        return f"{url} wants a token. Set {WRITE_TOKEN} to the value in that daemon's tokens.env."
    if status == 403:
        return f"{url} refuses that host name. Use its IP address, or host.docker.internal."
    if status != 200 or b"pointers" not in reply:
        return f"{url} answered {status}, and is not a reflectd daemon's port. `reflectd status --json` there names it."
    return None if port.may_write else f"Without {WRITE_TOKEN}, agents here get only titles that match a prompt."
