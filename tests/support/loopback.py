"""Meshes in this process, with real TLS and mDNS on loopback."""

import asyncio
import time

from reflectd.config.settings import Sync
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store
from reflectd.sync.service import SyncService


async def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        await asyncio.sleep(0.01)
    return value


class Peer:
    def __init__(self, directory, **settings):
        self.directory = directory
        self.settings = {"name": directory.name, "host": "127.0.0.1", "port": 0, "mdns": False, **settings}
        self.skew = 0
        self.errors, self.events = [], []
        self.mesh = None

    async def start(self):
        key = self.directory / "device.key"
        clock = lambda: time.time() + self.skew  # noqa: E731
        self.store = Store.open(self.directory / "reflectd.db", Identity.load_or_create(key), clock)
        self.mesh = SyncService(
            self.store.log,
            self.store.key_values,
            Sync(**self.settings),
            key,
            lambda kind, message: self.errors.append((kind, message)),
            lambda name, details: self.events.append((name, details["name"])),
        )
        await self.mesh.start()
        return self

    async def stop(self):
        if self.mesh:
            await self.mesh.stop()
            self.store.close()
            self.mesh = None

    async def join(self, inviter, **options):
        invitation = await inviter.mesh.invite()
        return await self.mesh.join(invitation.code, invitation.addresses[0], **options)

    def learn(self, title):
        return self.store.upserter.learn(Draft(title))

    @property
    def digest(self):
        return self.store.log.digest()

    @property
    def connected(self):
        return {peer.name for peer in self.mesh.peers() if peer.connected}

    def view_of(self, name):
        return next(peer for peer in self.mesh.peers() if peer.name == name)


async def converge(*peers):
    await eventually(lambda: len({peer.digest for peer in peers}) == 1)
