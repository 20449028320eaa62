"""What a hook or a relay in a container says of the place where it runs."""

from pathlib import Path

import msgspec
from aiohttp import web

from reflectd.config.hosts import REMOTE_HEADER
from reflectd.daemon.history.project_resolver import Project
from reflectd.daemon.hosts.events import Remote
from reflectd.store.model.ids import is_project_id

_REMOTE = msgspec.json.Decoder(Remote, dec_hook=lambda _, text: Path(text))


def remote_of(request: web.BaseRequest) -> Remote | None:
    if (text := request.headers.get(REMOTE_HEADER)) is None:
        return None
    try:
        remote = _REMOTE.decode(text.encode(errors="replace"))
    except (msgspec.DecodeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"{REMOTE_HEADER} cannot be read: {error}.") from error
    project = Project.of(remote.checkout)
    if not (remote.os and all(is_project_id(name) for each in (project, *project.superprojects) for name in each.ids)):
        raise web.HTTPBadRequest(text=f"{REMOTE_HEADER} must name an operating system and a project's id.")
    return remote
