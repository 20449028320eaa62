"""Finding a project's checkout on this machine."""

import asyncio
import os
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.project_identity import identify
from reflectd.daemon.patches.checkout import Checkout
from reflectd.store.store import Store

_REMEMBERED = "patches.checkouts"


class NoCheckout(ReflectdError):
    """This machine has no checkout of the project. Its lessons may have come from another machine."""


class CheckoutFinder:
    def __init__(self, store: Store, home: Path) -> None:
        self._store = store
        self._home = home

    async def of(self, project: str, *given: str) -> Checkout:
        """The first given directory that is in the project, else the checkout used last, else one from history."""
        remembered = self._store.key_values.get(_REMEMBERED, dict[str, str]) or {}
        known = [remembered[name] for name in self._store.projects.spellings(project) if name in remembered]
        for directory in (*given, *known):
            if root := await self._root(directory, project):
                return Checkout(root)
        return Checkout(await self._from_history(project))

    def remember(self, project: str, checkout: Checkout) -> None:
        remembered = self._store.key_values.get(_REMEMBERED, dict[str, str]) or {}
        self._store.key_values.set(_REMEMBERED, remembered | {project: str(checkout.root)})

    async def check(self, project: str, checkout: Checkout) -> None:
        if await self._root(str(checkout.root), project) != checkout.root:
            raise ReflectdError(
                f"{checkout.root} is no longer a checkout of {self._store.projects.name(project)}. "
                "Put it back, or propose again where the project is now."
            )

    async def _from_history(self, project: str) -> Path:
        found = [await self._root(directory, project) for directory in self._store.reading.directories()]
        roots = sorted({root for root in found if root})
        # A linked worktree is usually a passing thing.
        roots = [root for root in roots if os.path.isdir(root / ".git")] or roots  # noqa: ASYNC240
        name, remedy = self._store.projects.name(project), "Run `reflectd patch propose` in"
        if not roots:
            raise NoCheckout(f"No git checkout of {name} is known here. {remedy} one, or give --project DIRECTORY.")
        if len(roots) > 1:
            raise ReflectdError(f"{name} has several checkouts: {', '.join(map(str, roots))}. {remedy} the right one.")
        return roots[0]

    async def _root(self, directory: str, project: str) -> Path | None:
        if not os.path.isabs(directory) or not os.path.isdir(directory):  # noqa: ASYNC240
            return None
        identity = await asyncio.to_thread(identify, directory, self._home, quick=True)
        canonical = self._store.projects.canonical
        return identity.root if identity.is_repository and canonical(identity.id) == canonical(project) else None
